"""Words what is wrong with a monitor file: the key, the cause and the remedy."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor_core.config.fields import UnknownKey
from monitor_core.errors import ConfigError

MOST_PROBLEMS = 50

_PATTERNS = {
    "name": "Use letters, digits, dots, dashes and underscores, with no spaces",
    "custom_metrics.name": "Use letters, digits and underscores",
    "custom_metrics.function": "Write it as module:function",
    "predict": "Write it as module:function",
    "notify.name": "Use one line of up to 100 characters",
}
_WANTED = {
    "model_type": "Expected keys with values, like {key: value}",
    "dict_type": "Expected keys with values, like {key: value}",
    "string_type": "Expected one piece of text. Put it in quotes",
    "float_parsing": "Expected a number such as 0.25, with a decimal point and no unit",
    "int_parsing": "Expected a whole number, with no unit",
    "bool_parsing": "Expected true or false",
}


class SettingsError(ConfigError):
    """Everything that is wrong with a monitor's settings, as one line and as a list."""

    def __init__(self, problems: Sequence[str], origin: str = "") -> None:
        shown = [*problems[:MOST_PROBLEMS]]
        if rest := len(problems) - len(shown):
            shown.append(f"There are {rest:,} more problems.")
        super().__init__(origin + " ".join(shown))
        self.problems = [str(ConfigError(problem)) for problem in shown]


def described(error: ValidationError, settings: Any) -> Iterator[tuple[str, str]]:
    """Each key, with what is wrong there. A rule that spans sections has no key of its own."""
    by_key: dict[str, ErrorDetails] = {}
    for details in error.errors():
        # A union reports once for each of its members. One that got past the type is the one that was meant.
        key = _key(details, settings)
        if key not in by_key or not details["type"].endswith("_type"):
            by_key[key] = details
    for key, details in by_key.items():
        is_other_member = details["type"].endswith("_type") and any(other.startswith(f"{key}.") for other in by_key)
        if not is_other_member:
            yield from ((key, line) for line in _sentence(details).split("\n"))


def _key(details: ErrorDetails, settings: Any) -> str:
    """The error's place in the file's own terms, without the steps that only name a member of a union."""
    key = ""
    for position, step in enumerate(details["loc"], start=1):
        if isinstance(step, int) and isinstance(settings, list):
            key, settings = f"{key}[{step}]", settings[step]
        elif isinstance(settings, dict) and step in settings:
            key, settings = f"{key}.{step}", settings[step]
        elif details["type"] in ("missing", "extra_forbidden") and position == len(details["loc"]):
            key = f"{key}.{step}"
    return key.lstrip(".")


def _sentence(details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    if isinstance(given, UnknownKey):
        return given.sentence()
    if kind == "value_error":
        return str(details["ctx"]["error"])
    if kind == "missing":
        return "This key is required. Add it."
    if kind == "too_long":
        return f"The limit is {details['ctx']['max_length']:,}. Keep those that matter."
    path = [step for step in details["loc"] if isinstance(step, str)]
    wanted = _WANTED.get(kind, details["msg"].replace("Input should be", "Expected"))
    if kind == "string_pattern_mismatch":
        wanted = _PATTERNS.get(".".join(path), wanted)
    # What stands in the wrong place under these sections may be a credential.
    is_private = path[:1] in (["notify"], ["source"]) and kind in ("model_type", "dict_type")
    quotable = isinstance(given, int | float) or (isinstance(given, str) and "://" not in given and not is_private)
    return f"{wanted}; found {str(given)[:60]!r}." if quotable else f"{wanted}."
