"""`driftline init`: a first monitor file, from a look at the table."""

import shlex
from datetime import UTC, datetime, time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor_core.cli.options import airflow_connections
from monitor_core.errors import ConfigError

ColumnOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="Name this column yourself.")]


class TaskChoice(StrEnum):
    binary = "binary"
    multiclass = "multiclass"
    regression = "regression"
    data = "data"


def init(
    path: Annotated[str | None, typer.Argument(help="Parquet or CSV files: a file, a folder or a pattern.")] = None,
    url: Annotated[str | None, typer.Option(help="A SQLAlchemy URL. A password is not written to the file.")] = None,
    connection: Annotated[str | None, typer.Option(help="An Airflow connection id, in place of --url.")] = None,
    table: Annotated[str | None, typer.Option(help="A table or view there.")] = None,
    query: Annotated[str | None, typer.Option(help="A SELECT statement, in place of --table.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: NAME.yaml.")] = None,
    name: Annotated[str | None, typer.Option(help="The monitor's name. Default: that of the table or file.")] = None,
    task: Annotated[TaskChoice | None, typer.Option(case_sensitive=False)] = None,
    timestamp: ColumnOption = None,
    prediction: ColumnOption = None,
    score: ColumnOption = None,
    label: ColumnOption = None,
    timezone: Annotated[str, typer.Option(help="Cuts the windows, such as Europe/Oslo.")] = "UTC",
    timestamp_format: Annotated[str | None, typer.Option(help="Such as '%d/%m/%Y %H:%M'.")] = None,
    csv: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of source.csv.")] = None,
    expectations: Annotated[bool, typer.Option("--expectations", help="Propose data-quality checks too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Look at a table or at files, and write a monitor file for them."""
    from monitor_core.config.defaults import is_defaults
    from monitor_core.config.settings import as_monitor_name
    from monitor_core.setup.drafting import draft

    if bool(path) + bool(url) + bool(connection) != 1 or bool(path) + bool(table) + bool(query) != 1:
        raise ConfigError("Give a path to Parquet or CSV files, or --url with either --table or --query.")
    if path and "://" in path:
        raise ConfigError("A path names local files. For a database, give --url with --table or --query.")
    name = name or as_monitor_name(output.stem if output else table.rpartition(".")[2] if table else _stem(path or ""))
    file = output or Path(f"{name}.yaml")
    if is_defaults(file):
        raise ConfigError(f"{file} is kept for what a folder's monitors share. Give another with --output.")
    if file.exists() and not force:
        raise ConfigError(f"{file} exists already. Give another with --output, or replace it with --force.")
    source = {"path": path, "url": url, "connection": connection, "table": table, "query": query}
    source |= {"timestamp_format": timestamp_format}
    roles = {"timestamp": timestamp, "prediction": prediction, "score": score, "label": label}
    drafted = draft(
        file.absolute(),
        _given(source) | _given({"csv": _csv_settings(csv or [])}),
        name=name,
        timezone=timezone,
        task=task.value if task else None,
        given=_given(roles),
        expectations=expectations,
        connections=airflow_connections(),
    )
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w" if force else "x", encoding="utf-8") as stream:
            stream.write(drafted.text)
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}.") from None

    print(drafted.text, f"Wrote {file}. The roles are proposals, so read them.", sep="\n")
    print(*(finding.text for finding in drafted.checkup.findings), sep="\n")
    monitor, window, as_of = drafted.monitor, drafted.checkup.window, ""
    if window and window != monitor.window_as_of(datetime.now(UTC)):
        end = window.end.astimezone(monitor.calendar.zone)
        as_of = f" --as-of {end.date() if end.time() == time() else end.isoformat()}"
    print("\nNext:")
    if drafted.variable:
        print(f"  export {drafted.variable}='...'   # your URL, whose password is not in the file")
    print(f"  driftline run {shlex.quote(str(file))}{as_of}")


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _csv_settings(pairs: list[str]) -> dict[str, Any]:
    """A key that is given again makes a list."""
    settings: dict[str, list[str]] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        settings.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in settings.items()}


def _stem(path: str) -> str:
    """The file's name; for a pattern, that of its folder."""
    return next((part.partition(".")[0] for part in reversed(Path(path).absolute().parts) if "*" not in part), "")
