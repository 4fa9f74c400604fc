"""BigQuery through its own client."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import pyarrow as pa
from sqlalchemy import URL

from monitor_core.deadlines import allowed_seconds, too_slow
from monitor_core.errors import ConfigError, DataError, UnavailableError, require, suggest
from monitor_core.sources.base import ColumnType, without_values
from monitor_core.sources.drivers.distributed import Distributed

_TYPES = {
    **dict.fromkeys(("INTEGER", "INT64", "FLOAT", "FLOAT64"), ColumnType("number")),
    **dict.fromkeys(("NUMERIC", "BIGNUMERIC"), ColumnType("number", "FLOAT64")),
    **dict.fromkeys(("BOOLEAN", "BOOL"), ColumnType("boolean")),
    "STRING": ColumnType("text"),
    "TIMESTAMP": ColumnType("instant"),
    "DATETIME": ColumnType("local time"),
    "DATE": ColumnType("date"),
}
_OTHER = ColumnType("other")
_OPTIONS = ("credentials_path", "location", "maximum_bytes_billed")
_RETRY_SECONDS = 120
# The reasons for which the same query would fail again.
_LASTING = {"accessDenied", "bytesBilledLimitExceeded", "invalid", "invalidQuery", "notFound", "resourcesExceeded"}


class BigQuery(Distributed):
    dialect = "bigquery"

    def __init__(self, url: URL, limit: timedelta) -> None:
        super().__init__()
        self._shown, self._limit = url.set(query={}).render_as_string(), limit
        for key in url.query.keys() - set(_OPTIONS):
            raise ConfigError(f"source.url: Unknown option {key!r}. {suggest(key, _OPTIONS)}")
        self._api = require("google.cloud.bigquery", extra="bigquery")
        self._refusal = require("google.api_core.exceptions", extra="bigquery").GoogleAPIError
        self._no_login = require("google.auth.exceptions", extra="bigquery").GoogleAuthError
        place = {"project": url.host, "location": url.query.get("location")}
        with self._translated():
            path, client = url.query.get("credentials_path"), self._api.Client
            self._client = client.from_service_account_json(path, **place) if path else client(**place)
        settings = {
            "default_dataset": url.database and f"{self._client.project}.{url.database}",
            "job_timeout_ms": round(limit.total_seconds() * 1000),
            "maximum_bytes_billed": url.query.get("maximum_bytes_billed"),
        }
        self._settings = {key: value for key, value in settings.items() if value}

    def close(self) -> None:
        self._client.close()

    def as_of_now(self, table: str) -> str:
        now = self.fetch("SELECT CURRENT_TIMESTAMP()").column(0)[0].as_py()
        return f"FOR SYSTEM_TIME AS OF {self.time_literal(now)}"

    def describe(self, relation: str) -> dict[str, ColumnType]:
        # A dry run is free.
        with self._translated():
            schema = self._query(f"SELECT * FROM {relation} AS log WHERE FALSE LIMIT 0", dry_run=True).schema
        return {one.name: _OTHER if one.mode == "REPEATED" else _TYPES.get(one.field_type, _OTHER) for one in schema}

    def fetch(self, sql: str) -> pa.Table:
        with self._translated():
            rows = self._query(sql).result(**self._patience())
            return rows.to_arrow(create_bqstorage_client=False, timeout=allowed_seconds(self._limit))

    def _query(self, sql: str, **settings: bool) -> Any:
        configuration = self._api.QueryJobConfig(**self._settings, **settings)
        return self._client.query(sql, job_config=configuration, **self._patience())

    def _patience(self) -> dict[str, Any]:
        """Left to itself, the client gives a request no time limit, and retries a job for 40 minutes."""
        seconds = allowed_seconds(self._limit)
        retry = self._api.DEFAULT_RETRY.with_timeout(min(seconds or _RETRY_SECONDS, _RETRY_SECONDS))
        return {"timeout": seconds, "retry": retry, "job_retry": None}

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise too_slow(self._limit) from None
        except (self._refusal, self._no_login, OSError) as error:
            first: dict[str, str] = next(iter(getattr(error, "errors", ())), {})
            kind = DataError if first.get("reason") in _LASTING else UnavailableError
            raise kind(f"Cannot read {self._shown}: {without_values(str(first.get('message', error)))}") from None
