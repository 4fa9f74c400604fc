"""A window's quality checks and explanation as tables for people."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table

from monitor_core.cli.text import number, plain, table
from monitor_core.policy.phrases import percent
from monitor_core.results import Result
from monitor_core.summary.checks import CheckResult
from monitor_core.summary.explanations import ModelExplanation, estimated

_MOST_ROWS = 12
_FEATURES = 5
_STYLES = {"error": "bold red", "failed": "red", "no_data": "dim", "passed": "green"}
_PARTS = {"impact": "feature impact", "drift": "drift score", "hotspots": "hotspots", "estimates": "estimate"}


def show_findings(result: Result, console: Console) -> None:
    explanation = result.explanation
    models = explanation.models if explanation else []
    for part in (_checks(result.checks), _estimates(models), _features(models), _hotspots(models)):
        if part.row_count:
            console.print(part)
    if explanation and result.status != "no_data":
        for sentence in explanation.sentences[:_MOST_ROWS]:
            console.print(plain(sentence))
        remarks = [f"Not explained: {explanation.reason}."] if explanation.reason else []
        for remark in [*remarks, *(remark for model in models for remark in _remarks(model))][:_MOST_ROWS]:
            console.print(plain(remark, "dim"))


def _checks(checks: Sequence[CheckResult]) -> Table:
    rows = (
        (plain(one.status.replace("_", " "), _STYLES[one.status]), one.name, one.detail)
        for one in sorted(checks, key=lambda one: list(_STYLES).index(one.status))
    )
    title = f"Data quality: {sum(one.status == 'passed' for one in checks):,} of {len(checks):,} checks passed"
    return table(title, ("result", "check", "found"), rows, most=_MOST_ROWS)


def _estimates(models: Sequence[ModelExplanation]) -> Table:
    rows = (
        (
            model.model,
            estimated(one.metric),
            number(one.value),
            f"{number(one.low)} to {number(one.high)}",
            number(one.baseline),
        )
        for model in models
        for one in model.estimates
    )
    headings = ("model", "metric", "estimate", "90% interval", "baseline")
    return table("Estimated performance (not measured)", headings, rows, most=2 * _MOST_ROWS)


def _features(models: Sequence[ModelExplanation]) -> Table:
    rows = (
        (model.model, one.column, _share(one.feature_impact), _share(one.drift_importance))
        for model in models
        for at, one in enumerate(model.features)
        if (at < _FEATURES and one.feature_impact) or (one.drift_importance or 0) >= 0.1
    )
    return table("Features", ("model", "column", "impact", "drift importance"), rows, most=2 * _MOST_ROWS)


def _hotspots(models: Sequence[ModelExplanation]) -> Table:
    rows = (
        (
            model.model,
            one.slice,
            _share(one.share),
            one.measure,
            " to ".join((percent if one.is_percent else number)(n) for n in (one.baseline, one.value) if n is not None),
            _share(one.contribution),
            _share(one.mix),
        )
        for model in models
        for one in model.hotspots
    )
    return table("Hotspots", ("model", "slice", "rows", "measure", "there", "carries", "mix"), rows, most=_MOST_ROWS)


def _remarks(model: ModelExplanation) -> Iterator[str]:
    lacking: dict[str, list[str]] = {}
    for part, reason in model.missing.items():
        lacking.setdefault(reason, []).append(_PARTS[part])
    said = [*model.notes, *(f"No {', '.join(parts)}: {reason}." for reason, parts in lacking.items())]
    if model.drift_score is not None:
        said.insert(0, f"Drift score {model.drift_score:.2f}, where 0.5 means alike.")
    if model.surrogate_fit is not None:
        said.insert(0, f"Impact is from a surrogate that reproduces {model.surrogate_fit:.0%} of the output.")
    if said:
        yield " ".join([f"{model.model}:", *said] if model.model else said)


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
