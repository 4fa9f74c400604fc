import pytest

from monitor_core.alerts import delivery
from monitor_core.store.database import Store
from tests.support.nights import Nights


@pytest.fixture(autouse=True)
def _short_back_off(monkeypatch):
    monkeypatch.setattr(delivery, "BACK_OFF_SECONDS", (0.01, 0.02))


@pytest.fixture
def nights(store_url):
    """On each kind of store."""
    with Store(store_url) as store:
        yield Nights(store)


@pytest.fixture
def local_nights():
    """On SQLite alone, for what does not depend on the store."""
    with Store() as store:
        yield Nights(store)
