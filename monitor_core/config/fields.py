"""The base of every section of a monitor file, and the value types that they share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, TypeVar
from unicodedata import normalize

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from monitor_core.errors import suggest
from monitor_core.summary.classes import class_name

T = TypeVar("T")
SQL_KEYS = ("query", "where", "row_condition")
"""The endings of the keys whose values are SQL."""

_DURATION = re.compile(r"(\d+(?:\.\d+)?) *([smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST = timedelta(days=3660)


@dataclass(frozen=True, slots=True)
class UnknownKey:
    """Takes the place of a key's value, so that the error can suggest a key while the other keys are still checked."""

    key: str
    known: list[str]

    def sentence(self) -> str:
        return f"Unknown key {self.key!r}. {suggest(self.key, self.known)}"


Connections = Callable[[str], str]
"""Turns an Airflow connection id into a URL. The Airflow plugin supplies it."""


class Section(BaseModel):
    """Unknown keys are errors, and a key left blank takes its default."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        kept = {str(key): value for key, value in given.items() if value is not None}
        if cls.model_config.get("extra") == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            kept |= {key: UnknownKey(key, known) for key in map(str, given) if key not in known}
        return kept

    def exactly_one(self, *keys: str) -> Self:
        given = [key for key in keys if getattr(self, key)]
        if len(given) != 1:
            raise ValueError(f"Give exactly one of {', '.join(keys)}; found {' and '.join(given) or 'none'}.")
        return self


def parse_duration(given: object) -> timedelta:
    if isinstance(given, timedelta):
        return given
    if given in (0, "0"):
        return timedelta(0)
    match = _DURATION.fullmatch(str(given).strip().lower())
    if not match or (seconds := float(match[1]) * _SECONDS[match[2][0]]) > _LONGEST.total_seconds():
        raise ValueError(f"{given!r} is not a duration of up to ten years. Write it like '2 hours' or '14 days'.")
    return timedelta(seconds=seconds)


def folded(name: str) -> str:
    """Column names match in any letter case."""
    return normalize("NFKC", name).strip().casefold()


def lower_case(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


def as_list(given: object) -> Sequence[Any]:
    """A setting that takes several values may be written with one."""
    return given if isinstance(given, list | tuple) else [given]


Many = Annotated[tuple[T, ...], BeforeValidator(as_list)]
"""A list, where a single item may stand without brackets."""
Word = Annotated[T, BeforeValidator(lower_case)]
"""One of a few fixed words, in any letter case."""
Duration = Annotated[
    timedelta, BeforeValidator(parse_duration), WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}]})
]
ClassName = Annotated[str, BeforeValidator(class_name), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Severity = Literal["warning", "critical"]
