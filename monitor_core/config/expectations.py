"""Data-quality checks, written in the monitor file or taken from a Great Expectations suite."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from monitor_core.config.fields import Section, Word
from monitor_core.config.sources import FilePath

EXPECTATIONS = "expectations"
"""What a channel's `policies` calls all the checks. Each one is the policy `expectations/<its name>`."""
MOST_CHECKS = 5000
MOST_SUITE_BYTES = 20_000_000

Level = Literal["info", "warning", "critical"]


class Expectation(Section):
    """One check, or a suite file. Any other key is an argument of the check, such as `column` or `min_value`."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None
    """Great Expectations' name for the check, such as `expect_column_values_to_be_between`."""
    suite: FilePath | None = None
    """A suite saved as JSON, in place of `type`."""
    name: Annotated[str, Field(min_length=1, max_length=150)] | None = None
    """Default: made from the column and the type."""
    severity: Word[Level] | None = None
    """Default: what the suite says, or else critical. `info` is stored and alerts nobody."""
    block: bool = False
    """While it fails, drift and performance are not judged."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(nested := given.get("kwargs"), dict):
            # The arguments may be nested, as they are in a suite.
            return nested | {key: value for key, value in given.items() if key != "kwargs"}
        return {"suite": given} if isinstance(given, str) and not given.startswith("expect_") else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.suite and (self.name or self.model_extra):
            raise ValueError("A suite takes only severity and block. Write further checks as entries of their own.")
        return self.exactly_one("type", "suite")


@dataclass(frozen=True, slots=True)
class Check:
    """One expectation, wherever it was written."""

    name: str
    type: str
    arguments: dict[str, Any]
    severity: Level
    blocks: bool

    @property
    def columns(self) -> list[str]:
        """Those whose values it reads, apart from any in a row condition."""
        given = self.arguments
        named = [given.get(key) for key in ("column", "column_A", "column_B")]
        several = given.get("column_list") if not self.type.startswith("expect_table_") else None
        return [str(name) for name in (*named, *(several if isinstance(several, list) else ())) if name is not None]


def policy_of(check: str) -> str:
    return f"{EXPECTATIONS}/{check}"


def group_of(policy: str) -> str | None:
    return EXPECTATIONS if policy.startswith(policy_of("")) else None


def checks_of(expectations: Sequence[Expectation], suite: str | None) -> tuple[Check, ...]:
    """Every check, each with a name of its own. Raises ValueError if a suite cannot be used."""
    entries = [*expectations, *([Expectation(suite=suite)] if suite else ())]
    written = [one for entry in entries for one in (_suite(entry, Path(entry.suite)) if entry.suite else [entry])]
    if len(written) > MOST_CHECKS:
        raise ValueError(f"There are {len(written):,} checks, and the limit is {MOST_CHECKS:,}.")
    checks, seen = [], Counter[str]()
    for one in written:
        kind = str(one.type).strip().lower()
        check = Check("", kind, one.model_extra or {}, one.severity or "critical", one.block)
        words = kind.removeprefix("expect_").removeprefix("column_").replace("_", " ")
        name = one.name or f"{', '.join(check.columns)} {words}".strip()
        seen[name] += 1
        if one.name and seen[name] > 1:
            raise ValueError(f"Two checks are named {name!r}. Give each its own name.")
        checks.append(replace(check, name=name if seen[name] == 1 else f"{name} ({seen[name]})"))
    return tuple(checks)


def _suite(entry: Expectation, path: Path) -> list[Expectation]:
    try:
        if path.stat().st_size > MOST_SUITE_BYTES:
            raise ValueError(f"A suite holds at most {MOST_SUITE_BYTES:,} bytes. Is {path} the right file?")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(f"Cannot read the suite {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"The suite {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"The suite {path} is not valid JSON: {error}.") from None
    listed = content.get("expectations") if isinstance(content, dict) else None
    if not listed or not isinstance(listed, list):
        raise ValueError(f"The suite {path} has no list of expectations. Save one with suite.to_json_dict().")
    found = []
    for at, one in enumerate(listed, start=1):
        try:
            # Suites from before Great Expectations 1.0 say expectation_type.
            kind, severity = one.get("type") or one.get("expectation_type"), entry.severity or one.get("severity")
            found.append(Expectation(**one["kwargs"] | {"type": kind, "severity": severity, "block": entry.block}))
        except (AttributeError, KeyError, TypeError, ValidationError):
            raise ValueError(f"Expectation {at} in {path} needs a type, kwargs and a known severity.") from None
    return found
