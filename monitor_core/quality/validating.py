"""All that touches Great Expectations: runs checks on a frame or a query, and keeps only what is safe to store."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from monitor_core.config.expectations import Check
from monitor_core.errors import require, suggest

if TYPE_CHECKING:
    import pandas as pd

# The default format lists the unexpected values themselves.
_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_IN_SET = "expect_column_values_to_be_in_set"
_OF_SETS = tuple(f"expect_column_distinct_values_to_{what}_set" for what in ("be_in", "equal", "contain"))
_NOT_ARGUMENTS = ("result_format", "catch_exceptions", "batch_id", "meta", "severity", "id")


class Finding(NamedTuple):
    success: bool | None
    """None if the check could not run."""
    rows: int | None = None
    missing: int = 0
    unexpected: int | None = None
    observed: object = None
    """A number, a number for each quantile, or for a check of the table's shape, whatever it saw."""
    distinct: int | None = None
    """For a check of the set of values: how many are not in the given one, and how many of that are `lacking`."""
    lacking: int | None = None


class Validator:
    """Great Expectations, with nothing kept on disk, sent anywhere or drawn on the terminal."""

    def __init__(self) -> None:
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        with _quiet():
            self._gx = require("great_expectations", extra="quality")
        self._context = self._gx.get_context(mode="ephemeral")
        self._context.enable_analytics(False)
        self._context.variables.progress_bars = self._gx.data_context.types.base.ProgressBarsConfig(globally=False)
        asset = self._context.data_sources.add_pandas("frames").add_dataframe_asset("window")
        self._frames = asset.add_batch_definition_whole_dataframe("whole")

    def problem(self, check: Check) -> str | None:
        """What is wrong with the check as it was written."""
        try:
            self._expectation(check, 0)
        except self._gx.exceptions.ExpectationNotFoundError:
            known = self._gx.expectations.registry.list_registered_expectation_implementations()
            return f"there is no expectation {check.type!r}. {suggest(check.type, known)}".rstrip(".")
        except Exception as error:
            if not (details := getattr(error, "errors", None)):
                return f"its arguments are wrong: {error}"
            by_key = {one["loc"][0]: one["msg"] for one in reversed(details())}
            return "; ".join(f"{key}: {text}".removeprefix("__root__: ") for key, text in by_key.items())
        return None

    def on_frame(self, checks: Sequence[Check], frame: pd.DataFrame) -> list[Finding]:
        return self._counted(checks, self._frames.get_batch({"dataframe": frame}))

    def on_query(self, checks: Sequence[Check], url: str, options: dict[str, Any], query: str) -> list[Finding]:
        """`options` are for SQLAlchemy's create_engine."""
        sources = self._context.data_sources
        add = {"postgresql": sources.add_postgres, "sqlite": sources.add_sqlite}.get(
            url.split(":")[0].split("+")[0], sources.add_sql
        )
        try:
            with _quiet():
                source = add("warehouse", connection_string=url, create_temp_table=False, kwargs=options)
        except Exception:
            return [Finding(None)] * len(checks)
        try:
            with _quiet():
                batch = source.add_query_asset("window", query).add_batch_definition_whole_table("whole").get_batch()
        except Exception:
            return [Finding(None)] * len(checks)
        else:
            return self._counted(checks, batch)
        finally:
            source.get_execution_engine().close()
            sources.delete("warehouse")

    def _expectation(self, check: Check, at: int) -> Any:
        arguments = {key: value for key, value in check.arguments.items() if key not in _NOT_ARGUMENTS}
        configuration = self._gx.expectations.expectation_configuration.ExpectationConfiguration
        with _quiet():
            return configuration(type=check.type, kwargs=arguments, meta={"at": at}).to_domain_obj()

    def _counted(self, checks: Sequence[Check], batch: Any) -> list[Finding]:
        """A check of the set of values counts distinct ones, so a second one counts the rows that have those."""
        by_rows = {at: replace(one, type=_IN_SET) for at, one in enumerate(checks) if one.type in _OF_SETS[:2]}
        findings = self._validate([*checks, *by_rows.values()], batch)
        rows = dict(zip(by_rows, findings[len(checks) :], strict=True))
        for at, (check, own) in enumerate(zip(checks, findings, strict=False)):
            if check.type in _OF_SETS and own.success is not None:
                counts = rows.get(at, Finding(None))
                findings[at] = counts._replace(success=own.success, distinct=own.unexpected or 0, lacking=own.missing)
        return findings[: len(checks)]

    def _validate(self, checks: Sequence[Check], batch: Any) -> list[Finding]:
        try:
            expectations = [self._expectation(check, at) for at, check in enumerate(checks)]
            with _quiet():
                suite = self._gx.ExpectationSuite(name="window", expectations=expectations)
                results = batch.validate(suite, result_format=_COUNTS_ONLY).results
        except Exception:
            # Some faults of one check end the whole suite.
            return [Finding(None)] if len(checks) == 1 else [self._validate([check], batch)[0] for check in checks]
        # Results come back in any order.
        by_place = {result.expectation_config.meta["at"]: _finding(result) for result in results}
        return [by_place.get(at, Finding(None)) for at in range(len(checks))]


def _finding(result: Any) -> Finding:
    """An exception's text can quote a value, so it is dropped."""
    trouble, found = result.exception_info or {}, result.result or {}
    if any(one.get("raised_exception") for one in (trouble, *trouble.values()) if hasattr(one, "get")):
        return Finding(None)
    observed = found.get("observed_value")
    if isinstance(observed, Real):
        observed = float(observed) if math.isfinite(observed) else None
    rows, missing, unexpected = (
        None if found.get(key) is None else int(found[key])
        for key in ("element_count", "missing_count", "unexpected_count")
    )
    return Finding(bool(result.success), rows, missing or 0, unexpected, observed)


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
