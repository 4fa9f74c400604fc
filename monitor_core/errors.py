"""Errors that people are meant to read: one line that names the cause and what to do."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

from monitor_core.secrets import mask


class DriftlineError(Exception):
    """The base of every expected failure. Its text is one line, with secrets masked."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(mask(message).split()))


class ConfigError(DriftlineError):
    """The monitor file or the call is wrong."""

    exit_status = 2


class DataError(DriftlineError):
    """The data or the store does not fit the monitor. Trying again will not help."""


class UnavailableError(DriftlineError):
    """A warehouse, store or channel could not be used. Trying again may help."""


def cause_of(error: BaseException) -> str:
    """The text of an error that nobody foresaw may hold a value, so only its kind is given."""
    return str(error).rstrip(".") if isinstance(error, DriftlineError) else type(error).__name__


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or lists the choices when none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Choose from: {listing(by_lower.values(), most=20)}."


def listing(values: Iterable[str], *, most: int = 8) -> str:
    """Values for a message, in order, cut short when there are many."""
    ordered = sorted(values)
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return (", ".join(ordered[:most]) or "(none)") + rest


def require(module: str, *, extra: str, purpose: str = "") -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = f"{purpose}, and {error.name}" if purpose else error.name
        raise ConfigError(
            f"{missing} is not installed. Add the '{extra}' extra, from a checkout: pip install '.[{extra}]'."
        ) from None
