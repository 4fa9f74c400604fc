"""`driftline metrics`: the registry, for people, for programs and as the reference page."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor_core.cli.options import JsonOption
from monitor_core.cli.output import print_json

_FAMILIES = {"window": "The window", "profile": "Profiles", "drift": "Drift", "performance": "Performance"}
_FAMILIES["estimate"] = "Estimated performance"
_HEADINGS = ("Name", "For", "Better", "Definition")


def metrics(
    file: Annotated[Path | None, typer.Argument(help="List just this monitor's metrics, its own included.")] = None,
    as_json: JsonOption = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page.")] = False,
) -> None:
    """List every metric and curve."""
    from monitor_core.config.loading import load
    from monitor_core.metrics.curves import CURVES
    from monitor_core.metrics.registry import BUILT_IN

    listed = [metric.as_json() for metric in (load(file).measured.values() if file else BUILT_IN)]
    if as_json:
        for metric in listed:
            print_json(metric)
        return
    sections = {title: [_row(one) for one in listed if one["family"] == family] for family, title in _FAMILIES.items()}
    sections["Curves and tables"] = [(name, "", "", curve.description) for name, curve in CURVES.items()]
    if markdown:
        print(_page(sections))
        return
    from rich.console import Console

    from monitor_core.cli.text import table

    Console().print(*(table(title, _HEADINGS, rows) for title, rows in sections.items() if rows))


def _row(metric: dict[str, Any]) -> tuple[str, str, str, str]:
    suits = metric["kinds"] if metric["family"] in ("profile", "drift") else metric["tasks"]
    if "positive class" in metric["inputs"]:
        suits = ["a positive class"]
    remarks = [
        metric["description"],
        "Needs scores" if "score" in metric["inputs"] else "",
        f"Also: {', '.join(metric['aliases'])}" if metric["aliases"] else "",
        "On request" if metric["on_request"] else "",
    ]
    return (
        metric["name"],
        "any" if "data" in suits else ", ".join(suits),
        metric["better"] or "",
        ". ".join(filter(None, remarks)),
    )


def _page(sections: dict[str, list[tuple[str, str, str, str]]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [
        "# Metric reference",
        "",
        "Made by `driftline metrics --markdown`. See also [how measurements are made](measurements.md).",
    ]
    for title, rows in sections.items():
        used = [at for at in range(len(_HEADINGS)) if any(row[at] for row in rows)]
        lines += ["", f"## {title}", "", line(_HEADINGS[at] for at in used), line("---" for _ in used)]
        lines += [line(f"`{row[0]}`" if at == 0 else row[at] for at in used) for row in rows]
    return "\n".join(lines)
