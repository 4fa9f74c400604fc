"""Time limits that are kept on our side, whatever a server does. No thread that is started here outlives its block."""

import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path

from monitor_core.errors import UnavailableError

CONNECT_TIME = timedelta(seconds=15)
GRACE_SECONDS = 2.0
"""How long a server gets to stop a query by itself, before its connection is cut."""
_REPEAT_SECONDS = 0.25

Action = Callable[[], object]
_budget_ends: ContextVar[float] = ContextVar("budget_ends", default=math.inf)


class OutOfTimeError(Exception):
    """The enclosing `time_budget` is used up."""


@contextmanager
def time_budget(span: timedelta) -> Iterator[None]:
    """Within the block, queries and `checkpoint` raise OutOfTimeError once so much time has passed."""
    token = _budget_ends.set(min(_budget_ends.get(), time.monotonic() + span.total_seconds()))
    try:
        yield
    finally:
        _budget_ends.reset(token)


def seconds_left() -> float:
    return _budget_ends.get() - time.monotonic()


def checkpoint() -> None:
    """Long computations call this between their steps, since a thread cannot be stopped from outside."""
    if seconds_left() <= 0:
        raise OutOfTimeError


def allowed_seconds(limit: timedelta) -> float | None:
    """The shorter of a limit and what is left of the budget, for a client that keeps time itself. 0 is no limit."""
    checkpoint()
    seconds = min(limit.total_seconds() or math.inf, seconds_left())
    return None if math.isinf(seconds) else seconds


def too_slow(limit: timedelta) -> UnavailableError:
    return UnavailableError(
        f"A query was stopped after {limit.total_seconds():g} seconds. Unless the warehouse is down, raise "
        "source.timeout, or index or partition the table by its timestamp."
    )


@contextmanager
def deadline(
    limit: timedelta,
    *,
    cancel: Action | None = None,
    sever: Action | None = None,
    error: Callable[[timedelta], Exception] = too_slow,
) -> Iterator[None]:
    """Once the limit has passed, `cancel` asks the block's query to stop. If it goes on, `sever` cuts it off."""
    if (seconds := allowed_seconds(limit)) is None:
        yield
        return
    ended, passed = threading.Event(), threading.Event()

    def watch(action: Action, wait: float) -> None:
        # Repeated, because an interrupt that falls between two statements is lost.
        while not ended.wait(wait):
            passed.set()
            wait = _REPEAT_SECONDS
            with suppress(Exception):
                action()

    # A thread for each, since a request to cancel hangs on a silent server too.
    plan = ((cancel, seconds), (sever, seconds + GRACE_SECONDS))
    watchers = [threading.Thread(target=watch, args=step, name="deadline") for step in plan if step[0]]
    for watcher in watchers:
        watcher.start()
    try:
        yield
    except Exception:
        if not passed.is_set():
            raise
    finally:
        ended.set()
        for watcher in watchers:
            watcher.join()
    # A cancelled query may also end quietly, short of rows.
    if passed.is_set():
        checkpoint()
        raise error(limit)


class Sockets:
    """The sockets that the process opens from now until `settle`, with their other end at this port if one is given.

    Database drivers block in C with no time limit and do not hand out their socket. Shutting it down wakes them.
    """

    def __init__(self, port: int | None = None) -> None:
        self._port = port
        self._before = _open_sockets()
        self._own: set[tuple[int, int]] | None = None

    def settle(self) -> None:
        self._own = _open_sockets() - self._before

    def sever(self) -> None:
        now = _open_sockets()
        for descriptor, _ in now - self._before if self._own is None else now & self._own:
            with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as twin:
                peer = twin.getpeername()
                if self._port is None or not isinstance(peer, tuple) or peer[1] == self._port:
                    twin.shutdown(socket.SHUT_RDWR)


def _open_sockets() -> set[tuple[int, int]]:
    """Each descriptor with its inode, which tells it from a later socket of the same number."""
    found = set()
    for path in Path("/dev/fd").glob("*"):
        with suppress(OSError):
            if path.is_socket():
                found.add((int(path.name), path.stat().st_ino))
    return found
