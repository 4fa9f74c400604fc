"""Reads a monitor file."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from monitor_core.config.defaults import defaults_beside, is_defaults, monitor_files, with_defaults
from monitor_core.config.monitor import Monitor
from monitor_core.config.problems import SettingsError, described
from monitor_core.errors import ConfigError
from monitor_core.secrets import MASK, mask

__all__ = ["build", "load", "monitor_files", "parse_settings", "read_settings"]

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
    """The monitor that a file describes, on top of the `defaults.yaml` beside it."""
    path = Path(file).absolute()
    if is_defaults(path):
        raise ConfigError(f"{path}: This file holds what the monitors beside it share. Name one of those.")
    own = read_settings(path)
    shared = read_settings(defaults) if (defaults := defaults_beside(path)) else {}
    if "name" in shared:
        raise ConfigError(f"{defaults}: name: Results are stored under it, so each monitor needs its own. Move it.")
    settings, inherited = with_defaults(own, shared)
    return build(settings, file=path, inherited=inherited)


def read_settings(path: Path) -> dict[str, Any]:
    """A file's settings as written."""
    try:
        with path.open("rb") as stream:
            return parse_settings(stream.read(MOST_BYTES + 1), path)
    except OSError as error:
        raise ConfigError(f"{path}: Cannot read the monitor file: {error.strerror}.") from None


def parse_settings(content: bytes, path: Path) -> dict[str, Any]:
    if len(content) > MOST_BYTES:
        raise ConfigError(f"{path}: A monitor file holds at most {MOST_BYTES:,} bytes. Is this the right file?")
    try:
        _check_depth(path, content)
        settings = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{path}{line}: Not valid YAML: {error.problem}. Indent with spaces, and quote text that holds : {{ or *."
        ) from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: The file is not UTF-8 text. Save it as UTF-8.") from None
    if settings is None and is_defaults(path):
        return {}
    if not isinstance(settings, dict):
        raise ConfigError(f"{path}: Expected keys such as name, task, source and columns.")
    return settings


def build(
    settings: Mapping[str, Any], *, file: Path | None = None, frames: bool = False, inherited: Sequence[str] = ()
) -> Monitor:
    """The monitor that these settings describe. Relative paths start at the file's folder.

    With `frames` it compares tables in memory, which need no timestamps. The `inherited` keys are shared defaults.
    """
    origin = f"{file}: " if file else ""
    expansion = _Expansion(origin)
    expanded = expansion.of(settings, "")
    problems = list(expansion.unset.items())
    context = {"file": file, "folder": file.parent if file else Path.cwd(), "definition": _masked(settings)}
    try:
        monitor = Monitor.model_validate(expanded, context=context | {"frames": frames})
    except ValidationError as error:
        problems += [(key, text) for key, text in described(error, expanded) if key not in expansion.unset]
    if not problems:
        return monitor
    lines = [f"{key}: {text}" if key else text for key, text in problems]
    shared = tuple(key + step for key in inherited for step in ".[:")
    marked = [
        line.replace(": ", " (in the shared defaults): ", 1) if line.startswith(shared) else line for line in lines
    ]
    raise SettingsError(marked, origin)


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
        self.unset: dict[str, str] = {}
        """The problem at each key that names a variable which is not set."""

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
        if unset := [name for name in _VARIABLE.findall(value) if name not in os.environ]:
            self.unset[key] = " ".join(f"The environment variable {name} is not set. Export it." for name in unset)
            return value
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)


def _masked(value: Any, *, secret: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _masked(item, secret=secret or key in _SECRET_KEYS) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secret=secret) for item in value]
    if isinstance(value, bool | int | float | None) or _VARIABLE.fullmatch(str(value)):
        return value
    return MASK if secret else mask(str(value))
