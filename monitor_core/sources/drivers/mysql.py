"""MySQL and MariaDB, through any of their SQLAlchemy drivers."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy.exc import DBAPIError

from monitor_core.deadlines import too_slow
from monitor_core.errors import DriftlineError
from monitor_core.sources.base import ColumnType
from monitor_core.sources.drivers.alchemy import Alchemy

# The protocol's code for TIMESTAMP. Its values are instants, but arrive with no zone, on the session's clock.
_TIMESTAMP = 7
# MySQL's code for a statement that ran out of time, and MariaDB's.
_TIMED_OUT = (3024, 1969)


class MySQL(Alchemy):
    def _session_settings(self) -> list[str]:
        seconds = self._limit.total_seconds()
        is_mariadb = getattr(self._engine.dialect, "is_mariadb", False)
        limit = f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {round(seconds * 1000)}"
        return [f"SET SESSION time_zone = '+00:00', {limit}", "SET SESSION TRANSACTION READ ONLY"]

    def time_literal(self, moment: date | datetime) -> str:
        """Instants come in UTC, which is the session's zone."""
        return super().time_literal(moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment)

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS CHAR)"

    def _told_by_driver(self, description: Sequence[Sequence[Any]]) -> dict[str, ColumnType]:
        return {name: ColumnType("instant") for name, code, *_ in description if code == _TIMESTAMP}

    def _error(self, error: DBAPIError) -> DriftlineError:
        code = next(iter(getattr(error.orig, "args", ())), None)
        return too_slow(self._limit) if code in _TIMED_OUT else super()._error(error)
