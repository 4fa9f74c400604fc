"""Reads a monitor file."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from monitor_core.config.defaults import defaults_beside, is_defaults, with_defaults
from monitor_core.config.fields import SQL_KEYS
from monitor_core.config.monitor import Monitor
from monitor_core.config.problems import SettingsError, described
from monitor_core.errors import ConfigError
from monitor_core.secrets import MASK, SECRET_NAME, mask_setting, remember_variable

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 20

_TOO_LARGE = f"Settings hold at most {MOST_VALUES:,} values in {MOST_DEPTH} levels."
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# The whole address under these keys is the credential.
_SECRET_KEYS = frozenset({"slack", "webhook", "apprise", "headers"})

# What is hard to see in a line that YAML refuses, or in the one before.
_REMEDIES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "Replace the no-break spaces, which come with text from a web page, by plain ones.",
    "^```": "Remove the lines of ``` around the settings.",
    "^---": "A file holds one monitor, so remove the --- and move what follows to a file of its own.",
    r"[{\[].*\$\{": 'Between brackets, put a variable in quotes: "${NAME}".',
    r'"[^"]*\\': "Put text that has a backslash in single quotes.",
    r"^[\w -]+:[^\s/]": "Put a space after the colon.",
}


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
        _check_size(path, content)
        settings = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        if "nesting depth" in str(error.problem):
            raise ConfigError(f"{path}: {_TOO_LARGE}") from None
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = re.sub(r" '[!&*].*", "", str(error.problem))
        raise ConfigError(f"{path}, line {number}: Not valid YAML: {cause}. {_remedy(content, number)}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: The file is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, KeyError, AttributeError):
        raise ConfigError(f"{path}: A value does not fit its tag, such as !!int. Remove the tag.") from None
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


def _remedy(content: bytes, number: int) -> str:
    lines = "\n".join(line[:500].decode(errors="replace") for line in content.splitlines()[:number][-2:])
    found = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, lines, re.MULTILINE))
    return next(found, "Check the indentation and brackets, and quote text that holds : { or starts with * & ! % @.")


def _check_size(path: Path, content: bytes) -> None:
    """Count before anything is built, because YAML's aliases can make a small file endless."""
    values, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += (
            sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else isinstance(event, yaml.NodeEvent)
        )
        if values > MOST_VALUES or len(opened) > MOST_DEPTH:
            raise ConfigError(f"{path}: {_TOO_LARGE}")


class _Expansion:
    """Fills in `${VAR}`. It counts too, because an alias can stand inside what it names."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._values = 0
        self.unset: dict[str, str] = {}
        """The problem at each key that names a variable which is not set."""

    def of(self, value: Any, key: str, depth: int = 0) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > MOST_DEPTH:
            raise ConfigError(self._origin + _TOO_LARGE)
        if isinstance(value, Mapping):
            return {name: self.of(item, f"{key}.{name}".lstrip("."), depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.of(item, f"{key}[{index}]", depth + 1) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        if unset := [name for name in _VARIABLE.findall(value) if name not in os.environ]:
            self.unset[key] = " ".join(f"The environment variable {name} is not set. Export it." for name in unset)
            return value
        for name in _VARIABLE.findall(value) if key.endswith(SQL_KEYS) else ():
            remember_variable(name, os.environ[name])
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)


def _masked(value: Any, *, secret: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _masked(item, secret=secret or _is_secret(str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secret=secret) for item in value]
    if value is None or _VARIABLE.fullmatch(str(value)):
        return value
    return MASK if secret else value if isinstance(value, bool | int | float) else mask_setting(str(value))


def _is_secret(key: str) -> bool:
    """A custom metric's parameters may hold one too."""
    return key in _SECRET_KEYS or bool(re.search(SECRET_NAME, key, re.IGNORECASE))
