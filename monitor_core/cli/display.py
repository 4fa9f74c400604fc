"""A result as tables for people."""

from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor_core.cli.findings import show_findings
from monitor_core.cli.text import number, plain, table
from monitor_core.config.monitor import Monitor
from monitor_core.metrics.metric import Measurement
from monitor_core.results import Result
from monitor_core.summary.groups import describe_segment

STYLES = {"ok": "green", "warning": "yellow", "critical": "bold red", "no_data": "bold red"}

_MOST_ROWS = 12


def show_result(monitor: Monitor, result: Result, out: TextIO) -> None:
    console = Console(file=out, highlight=False)
    for earlier in result.earlier:
        console.print(_heading(earlier), plain(f"(also stored, revision {earlier.revision})", "dim"))
    console.print(_heading(result))
    for note in result.notes:
        console.print(plain(note, "dim"))
    console.print()
    whole = [one for one in result.values if not one.segment]
    for part in (_breaches(result), _incidents(result), _performance(monitor, result, whole), _drift(whole)):
        if part.row_count:
            console.print(part)
    show_findings(result, console)
    reasons: dict[str, list[str]] = {}
    for skipped in result.unjudged if result.status != "no_data" else ():
        reasons.setdefault(skipped["reason"], []).append(skipped["policy"])
    for reason, policies in list(reasons.items())[:_MOST_ROWS]:
        console.print(plain(f"Not judged ({', '.join(policies)}): {reason}.", "dim"))


def _heading(result: Result) -> Text:
    return Text.assemble(
        plain(result.monitor, "bold"),
        f"  {result.window.describe(result.zone) if result.window else ''}  ",
        plain(result.status.replace("_", " "), STYLES[result.status]),
        f"  {result.rows:,} rows against {result.baseline_rows:,}",
    )


def _breaches(result: Result) -> Table:
    rows = (
        (
            plain(breach.severity, STYLES[str(breach.severity)]),
            breach.subject.policy,
            breach.subject.model,
            describe_segment(breach.subject.segment),
            breach.subject.column,
            breach.change,
            number(breach.threshold),
        )
        for breach in result.breached
    )
    headings = ("severity", "policy", "model", "segment", "column", "change", "threshold")
    return table("Breaches", headings, rows, most=2 * _MOST_ROWS)


def _incidents(result: Result) -> Table:
    """Only those that the breaches do not already show."""
    breached = {(*one.subject[:2], one.subject.column, *one.subject.segment) for one in result.breached}
    rows = (
        (plain(one["severity"], STYLES[one["severity"]]), one["policy"], one["model"], one["column"], one["since"][:10])
        for one in result.incidents
        if (one["policy"], one["model"], one["column"], *(one["segment"] or {}).items()) not in breached
    )
    return table("Still open", ("severity", "policy", "model", "column", "since"), rows, most=_MOST_ROWS)


def _performance(monitor: Monitor, result: Result, whole: list[Measurement]) -> Table:
    own = [metric.name for metric in monitor.measured.values() if metric.custom and not metric.hidden]
    judged = [monitor.registry[policy.metric].name for policy in monitor.policies]
    names = list(dict.fromkeys([*monitor.kind.headline, *judged, *own, "label_coverage"]))
    shown = [one for one in whole if one.column is None and one.metric in names and result.status != "no_data"]
    rows = (
        (
            one.model,
            plain(one.metric, "italic" if one.metric in own else ""),
            ("~" if one.approximate else "") + number(one.value),
            number(one.baseline),
            f"{abs(one.degradation):.1%} {'worse' if one.degradation > 0 else 'better'}" if one.degradation else "",
            one.reason or one.note,
        )
        for one in sorted(shown, key=lambda one: (one.model or "", names.index(one.metric)))
    )
    title = "Performance" if result.final else "Performance (provisional: labels are still arriving)"
    return table(title, ("model", "metric", "value", "baseline", "change", ""), rows, most=4 * _MOST_ROWS)


def _drift(whole: list[Measurement]) -> Table:
    by_key = {(one.model, one.column, one.metric): one for one in whole}

    def change(psi: Measurement, metric: str, spelling: str) -> str:
        one = by_key.get((psi.model, psi.column, metric))
        if one is None or one.value is None or one.baseline is None or not (one.value or one.baseline):
            return ""
        return " to ".join(
            format(value, spelling) if spelling else number(value) for value in (one.baseline, one.value)
        )

    scores = sorted(
        (one for one in whole if one.metric == "psi" and one.value is not None and not one.provisional),
        key=lambda one: -(one.value or 0),
    )
    rows = (
        (
            psi.model,
            psi.column,
            f"{psi.value:.3f}",
            f"{by_key[psi.model, psi.column, 'js'].value:.3f}",
            change(psi, "mean", ""),
            change(psi, "null_rate", ".1%"),
        )
        for psi in scores
    )
    return table("Drift", ("model", "column", "psi", "js", "mean", "nulls"), rows, most=_MOST_ROWS)
