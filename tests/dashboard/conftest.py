import shutil
from types import SimpleNamespace

import pytest

from tests.dashboard.stores import client_of, fill, serving
from tests.support.browser import chromium, watched_page


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """The store that tests only read, and its monitors' files."""
    folder = tmp_path_factory.mktemp("dashboard")
    url = f"sqlite:///{folder}/store.db"
    return SimpleNamespace(url=url, path=folder / "store.db", files=fill(folder, url))


@pytest.fixture
def own_store(filled, tmp_path):
    """A copy to change."""
    return f"sqlite:///{shutil.copy(filled.path, tmp_path / 'copy.db')}"


@pytest.fixture
def client(own_store):
    with client_of(own_store) as client:
        yield client


# Playwright keeps an event loop running in this thread, which other folders' tests must not inherit.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def site(filled):
    with serving(filled.url) as address:
        yield address
