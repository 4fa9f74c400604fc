"""Connections to a PostgreSQL store that give up on a server which has gone silent."""

import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa

from monitor_core.deadlines import CONNECT_TIME

SILENT_SECONDS = 30.0


class _Connection(psycopg.Connection[Any]):
    """Every exchange with the server goes through `wait`, a commit and a COPY too."""

    patience = SILENT_SECONDS
    _silence: psycopg.OperationalError | None = None

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        # What cleans up after a COPY would otherwise report only that the connection is closed.
        if self._silence:
            raise self._silence
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes the generator several times a second, with 0 if the socket was not ready."""
        heard = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    self._silence = psycopg.OperationalError(
                        f"the server has not answered for {self.patience:g} seconds"
                    )
                    raise self._silence
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value


def engine(url: sa.URL) -> sa.Engine:
    made = sa.create_engine(
        url.set(query={"connect_timeout": str(CONNECT_TIME.seconds), **url.query}), pool_pre_ping=True
    )
    sa.event.listen(
        made, "do_connect", lambda _dialect, _record, given, options: _Connection.connect(*given, **options)
    )
    sa.event.listen(made, "checkout", lambda connection, *_: setattr(connection, "patience", SILENT_SECONDS))
    return made
