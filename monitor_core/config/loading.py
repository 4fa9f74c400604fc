"""Reads a monitor file, and words what is wrong with one."""

import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError
from monitor_core.secrets import MASK, mask

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 20

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# The whole address under these keys is the credential.
_SECRET_KEYS = frozenset({"slack", "webhook", "apprise", "headers"})


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's plain values, so `no` and `010` stay text and `1e3` is a number. A repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d{0,30})",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def load(file: str | os.PathLike[str]) -> Monitor:
    """The monitor that a file describes."""
    path = Path(file).absolute()
    return build(read_settings(path), file=path)


def read_settings(path: Path) -> dict[str, Any]:
    """A file's settings as written."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ConfigError(f"{path}: A monitor file holds at most {MOST_BYTES:,} bytes. Is this the right file?")
        _check_depth(path, content)
        settings = yaml.load(content, _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: Cannot read the monitor file: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{path}{line}: Not valid YAML: {error.problem}. Indent with spaces, and quote text that holds : {{ or *."
        ) from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: The file is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(settings, dict):
        raise ConfigError(f"{path}: Expected keys such as name, task, source and columns.")
    return settings


def build(settings: Mapping[str, Any], *, file: Path | None = None, frames: bool = False) -> Monitor:
    """The monitor that these settings describe. Relative paths start at the file's folder.

    With `frames` it compares tables in memory, which need no timestamps.
    """
    origin = f"{file}: " if file else ""
    expanded = _Expansion(origin).of(settings, "")
    context = {"file": file, "folder": file.parent if file else Path.cwd(), "definition": _masked(settings)}
    try:
        return Monitor.model_validate(expanded, context=context | {"frames": frames})
    except ValidationError as error:
        # A union reports once for each of its members; the last is the most specific.
        problems = {_key(details, expanded): _sentence(details) for details in error.errors()}
        raise ConfigError(
            origin + " ".join(f"{key}: {text}" if key else text for key, text in problems.items())
        ) from None


def _check_depth(path: Path, content: bytes) -> None:
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise ConfigError(f"{path}: Settings nest at most {MOST_DEPTH} levels deep.")


class _Expansion:
    """Fills in `${VAR}`. It counts values too, because YAML's aliases can make a small file endless."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._values = 0

    def of(self, value: Any, key: str, depth: int = 0) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > MOST_DEPTH:
            raise ConfigError(f"{self._origin}Settings hold at most {MOST_VALUES:,} values in {MOST_DEPTH} levels.")
        if isinstance(value, Mapping):
            return {name: self.of(item, f"{key}.{name}".lstrip("."), depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.of(item, f"{key}[{index}]", depth + 1) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        for name in _VARIABLE.findall(value):
            if name not in os.environ:
                raise ConfigError(f"{self._origin}{key}: The environment variable {name} is not set. Export it.")
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)


def _masked(value: Any, *, secret: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _masked(item, secret=secret or key in _SECRET_KEYS) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secret=secret) for item in value]
    if isinstance(value, bool | int | float | None) or _VARIABLE.fullmatch(str(value)):
        return value
    return MASK if secret else mask(str(value))


def _key(details: ErrorDetails, settings: Any) -> str:
    """The error's place in the file's own terms, without the steps that only name a member of a union."""
    key = ""
    for position, step in enumerate(details["loc"], start=1):
        if isinstance(step, int) and isinstance(settings, list):
            key, settings = f"{key}[{step}]", settings[step]
        elif isinstance(settings, dict) and step in settings:
            key, settings = f"{key}.{step}", settings[step]
        elif details["type"] == "missing" and position == len(details["loc"]):
            key = f"{key}.{step}"
    return key.lstrip(".")


def _sentence(details: ErrorDetails) -> str:
    if details["type"] == "value_error":
        return str(details["ctx"]["error"])
    if details["type"] == "missing":
        return "This key is required. Add it."
    wanted = "Expected keys with values, like {key: value}" if details["type"] == "model_type" else details["msg"]
    given = details["input"]
    quotable = isinstance(given, int | float) or (isinstance(given, str) and "://" not in given)
    return f"{wanted}, not {str(given)[:60]!r}." if quotable else f"{wanted}."
