"""Writes a short, commented monitor file for a table, and tries it."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from monitor_core.config.fields import Connections
from monitor_core.config.loading import build, parse_settings
from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError, DataError
from monitor_core.secrets import holds_secret
from monitor_core.setup.arrivals import ENOUGH_ROWS, Arrivals
from monitor_core.setup.checking import Checkup, check_source
from monitor_core.setup.proposal import Roles
from monitor_core.setup.roles import propose
from monitor_core.setup.survey import survey
from monitor_core.setup.times import timestamp_format
from monitor_core.sources.connecting import connect
from monitor_core.sources.log import Log
from monitor_core.sources.table import Table
from monitor_core.tasks.task import TaskName
from monitor_core.windows import Window

URL_VARIABLE = "WAREHOUSE_URL"

# With more features than this, the file names only what is left out.
_MOST_LISTED = 80
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[^\W\d][\w./-]*")
_ROLES = ("timestamp", "id", "model", "version", "prediction", "score", "label")
_REMARKS = {
    "model": "each value is a model of its own; if it is a feature, move it",
    "version": "marked on charts",
    "label": "null until known",
}


@dataclass(frozen=True)
class Draft:
    text: str
    monitor: Monitor
    checkup: Checkup
    variable: str | None
    """The environment variable that must be set to the source's URL, which has a password."""


def draft(
    file: Path,
    source: Mapping[str, Any],
    *,
    name: str,
    timezone: str = "UTC",
    task: TaskName | None = None,
    given: Mapping[str, str] | None = None,
    expectations: bool = False,
    connections: Connections | None = None,
) -> Draft:
    """`source` holds that section's keys, with paths from the working folder, and `given` the roles that are known."""
    settings: dict[str, Any] = {"name": name, "task": "data", "source": dict(source), "timezone": timezone}
    bare = build(settings)
    with connect(bare, connections) as warehouse:
        table = Table(warehouse, bare.source, "log")
        columns = {column.name: column for column in survey(table)}
        stored = {role: table.require(one, f"--{role}") for role, one in (given or {}).items()}
        named = {role: columns[str(table.stored_name(field.name))] for role, field in stored.items()}
        roles = propose(list(columns.values()), named, task)
        window = ["# With no timestamp, each run compares the table with what the run before saw."]
        if time := roles.single.get("timestamp"):
            if pattern := bare.source.timestamp_format or timestamp_format(time):
                settings["source"]["timestamp_format"] = pattern
            log = Log(warehouse, build(settings | {"columns": {"timestamp": time.name}}))
            window = list(_window_lines(Arrivals.of(log, datetime.now(UTC)), roles))
        elif roles.task != "data":
            raise ConfigError("No column looks like a time. Name it with --timestamp, or give --task data.")

    shown, variable = _without_secret(_from_folder(settings["source"], bare, file.parent))
    head = [f"name: {_scalar(name)}", _line(f"task: {roles.task}", "binary, multiclass, regression or data"), "source:"]
    rest = [
        *_column_lines(roles),
        _line(f"timezone: {_scalar(timezone)}", "cuts the windows; also the zone of times that carry none"),
        *window,
        "",
        "# Calibrated policies are on already. Say who is told when one is breached:",
        "# notify:",
        '#   - {email: [ml-oncall@example.com], smtp: "${SMTP_URL}"}',
        '#   - {slack: "${SLACK_WEBHOOK}", min_severity: critical}',
    ]
    text = "\n".join([*head, *(f"  {key}: {_scalar(value)}" for key, value in shown.items()), *rest, ""])
    monitor = build(parse_settings(text.encode(), file) | {"source": settings["source"]})
    checkup = Checkup(name)
    check_source(checkup, monitor, None, connections)
    if checkup.exit_status:
        proposed = ", ".join(f"{role} {column.name!r}" for role, column in roles.single.items())
        raise DataError(
            f"{' '.join(checkup.texts('error'))} Nothing was written. The proposal was a {roles.task} monitor with "
            f"{proposed}; correct it with --task, --timestamp, --prediction, --score, --label or --query."
        )
    if expectations and checkup.window:
        text += "\n".join(["", *_expectation_lines(monitor, checkup.window, connections), ""])
    return Draft(text, monitor, checkup, variable)


def _from_folder(source: dict[str, Any], bare: Monitor, folder: Path) -> dict[str, Any]:
    """A relative path stays relative, but now starts at the monitor file's folder."""
    if bare.source.path and not source["path"].startswith(("/", "~", "${")):
        return source | {"path": os.path.relpath(bare.source.path, folder)}
    if re.match(r"(sqlite|duckdb)[^:]*:///(?![/~$:])", source.get("url", "")):
        scheme, _, path = str(bare.source.url).partition(":///")
        return source | {"url": f"{scheme}:///{os.path.relpath(path, folder)}"}
    return source


def _without_secret(source: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    url = source.get("url", "")
    if not holds_secret(url):
        return source, None
    exported = next((name for name, value in sorted(os.environ.items()) if value == url and name.isidentifier()), None)
    return source | {"url": f"${{{exported or URL_VARIABLE}}}"}, None if exported else URL_VARIABLE


def _column_lines(roles: Roles) -> Iterator[str]:
    yield "columns:"
    for role in _ROLES:
        if column := roles.single.get(role):
            yield _line(f"  {role}: {_scalar(column.name)}", _REMARKS.get(role))
        elif role == "score" and roles.class_scores:
            yield _wrapped(role, (f"{_scalar(key)}: {_scalar(name)}" for key, name in roles.class_scores.items()), "{}")
        elif role == "label" and roles.task != "data":
            yield "  # No label was found. Name its column here, or its table under labels, to measure performance."
    if len(roles.numeric) + len(roles.categorical) > _MOST_LISTED:
        yield "  # Every other column is a feature, by its type."
        yield _wrapped("exclude", (_scalar(name) for names in roles.left_out.values() for name in names))
    else:
        yield _wrapped("numeric", map(_scalar, roles.numeric))
        yield _wrapped("categorical", map(_scalar, roles.categorical))
        if roles.redact:
            yield "  # Measured, but may be personal or are no small vocabulary. Take one out to see its values."
            yield _wrapped("redact", map(_scalar, roles.redact))
        for reason, names in roles.left_out.items():
            remark = f"Left out ({reason}): {', '.join(map(_scalar, names))}"
            yield textwrap.fill(remark, 110, initial_indent="  # ", subsequent_indent="  #   ")
    if roles.unknown:
        yield "labels:"
        listed = ", ".join(name if re.fullmatch(r"-?[1-9]\d*", name) else _scalar(name) for name in roles.unknown)
        yield _line(f"  unknown: [{listed}]", "check this: the values that mean no label")
        yield "  # wait: 14 days  # if labels take time; without it, labels that stop coming go unnoticed"
    elif "label" in roles.single:
        yield "# labels: {wait: 14 days}  # if labels take time; without it, labels that stop coming go unnoticed"
    if roles.task == "binary" and roles.positive not in (None, "1"):
        yield _line(f"positive_class: {_scalar(roles.positive)}", "check this: the class that the model looks for")
    if roles.runs_low:
        yield _line("positive_scores: low", "the rows show that a low score means the positive class")
    if roles.task == "binary" and "prediction" not in roles.single:
        side = "at or under" if roles.runs_low else "that reaches"
        yield _line(f"threshold: {roles.threshold:.15g}", f"check this: a score {side} it predicts the positive class")


def _window_lines(arrivals: Arrivals, roles: Roles) -> Iterator[str]:
    models = max(roles.single["model"].distinct, 1) if "model" in roles.single else 1
    unit, rows = arrivals.best_unit(models)
    few = "; with so few, only large changes show" if rows < ENOUGH_ROWS * models else ""
    yield _line(f"window: {unit}", f"about {rows:,} rows in each{few}")
    yield _line(f"baseline: {{previous: {28 if unit == 'day' else 4}}}", "or a fixed span: {start: ..., end: ...}")


def _expectation_lines(monitor: Monitor, window: Window, connections: Connections | None) -> Iterator[str]:
    from monitor_core.setup.expectations import propose_checks

    if not (checks := propose_checks(monitor, window, connections)):
        yield "# There are too few rows to propose expectations."
        return
    yield _line("expectations:", "the baseline passes these; they need Driftline's 'quality' extra")
    for check in checks:
        yield f"  - {{{', '.join(f'{key}: {_scalar(value)}' for key, value in check.items())}}}"


def _line(setting: str, remark: str | None) -> str:
    return f"{setting:27}  # {remark}" if remark else setting


def _wrapped(key: str, items: Iterable[str], brackets: str = "[]") -> str:
    lines = [f"  {key}: {brackets[0]}"]
    for item in items:
        if len(lines[-1]) + len(item) > 108:
            lines.append(" " * (len(key) + 5))
        lines[-1] += f"{item}, "
    return "\n".join(line.rstrip() for line in lines).removesuffix(",") + brackets[1]


def _scalar(value: object) -> str:
    """YAML for a name from a table, which stays that text whatever it holds."""
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=not str(value).replace("\n", "").isprintable())
