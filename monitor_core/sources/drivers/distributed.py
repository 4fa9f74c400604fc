"""What Spark, Trino, Snowflake and BigQuery share: no transaction spans their queries, so tables are pinned instead."""

from abc import abstractmethod
from contextlib import suppress

from monitor_core.config.sources import Place
from monitor_core.errors import DataError
from monitor_core.sources.base import Warehouse


class Distributed(Warehouse):
    def __init__(self) -> None:
        self._pinned: dict[str, str] = {}

    @abstractmethod
    def as_of_now(self, table: str) -> str:
        """The clause that follows a table's name to read it as it is at this moment."""

    def quote(self, name: str) -> str:
        return self.syntax.identifier(name)

    def relation(self, place: Place) -> str:
        """A view, or a format that keeps no history, is read as it is at each query."""
        name = super().relation(place)
        if place.table and name not in self._pinned:
            self._pinned[name] = name
            with suppress(DataError):
                pinned = f"(SELECT * FROM {name} {self.as_of_now(name)})"
                self.describe(pinned)
                self._pinned[name] = pinned
        return self._pinned.get(name, name)
