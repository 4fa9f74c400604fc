"""The time limit on a query."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from monitor_core.errors import UnavailableError


def too_slow(limit: timedelta) -> UnavailableError:
    return UnavailableError(
        f"A query was stopped after {limit.total_seconds():g} seconds. Raise source.timeout, or index or partition "
        "the table by its timestamp."
    )


@contextmanager
def deadline(limit: timedelta, cancel: Callable[[], object]) -> Iterator[None]:
    """Cancel the block's query from another thread once the limit has passed. A limit of 0 is none."""
    if not limit:
        yield
        return
    passed = threading.Event()

    def stop() -> None:
        passed.set()
        # The query may have just ended, and its own outcome is the one to report.
        with suppress(Exception):
            cancel()

    timer = threading.Timer(limit.total_seconds(), stop)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception:
        if not passed.is_set():
            raise
    finally:
        timer.cancel()
    # A cancelled query may also end quietly, short of rows.
    if passed.is_set():
        raise too_slow(limit)
