"""A window's measurements as pandas tables, and as a page in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from html import escape
from typing import TYPE_CHECKING, Any

from monitor_core.errors import ConfigError, suggest
from monitor_core.metrics import curves
from monitor_core.metrics.curves import CURVES, Row
from monitor_core.metrics.metric import Measurement
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.summary.checks import CheckResult
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.explanations import Estimate, Explanation, FeatureWeight, Hotspot
from monitor_core.summary.groups import Summary, describe_segment

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("value", "baseline", "delta", "degradation", "label_coverage", "threshold")
_BREACH_COLUMNS = ("policy", "model", "segment", "column", "metric", "severity", "value", "threshold", "change")
_NOTEBOOK_ROWS = 40


def data_frame(rows: Iterable[Row | Sequence[Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Undefined numbers become NaN, so that a column of them is numeric even when it has no value."""
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    return frame.astype({name: float for name in _NUMBERS if name in frame})


@dataclass(repr=False)
class Tables(ABC):
    """Where there are several models or segments, a table has those as its first index levels or columns."""

    values: Sequence[Measurement] = field(default_factory=list)
    summaries: Sequence[Summary] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    explanation: Explanation | None = None

    @property
    def measurements(self) -> pd.DataFrame:
        """Everything, one row each."""
        names = [one.name for one in fields(Measurement)]
        rows = (
            {name: getattr(one, name) for name in names} | {"segment": describe_segment(one.segment) or None}
            for one in self.values
        )
        return data_frame(rows, names)

    @property
    def metrics(self) -> pd.DataFrame:
        """The metrics of whole models, by name."""
        table = self.measurements
        table = table[table["column"].isna()].set_index([*self._levels, "metric"])
        return table.drop(columns=["model", "segment", "column"], errors="ignore")

    @property
    def drift(self) -> pd.DataFrame:
        """A row for each column, and a column for each drift measure."""
        return self._by_column("drift")

    @property
    def profiles(self) -> pd.DataFrame:
        """A row for each column, and a column for each of its statistics in the current window."""
        return self._by_column("profile")

    @property
    def breaches(self) -> pd.DataFrame:
        rows = (
            row | {"segment": describe_segment(tuple((row["segment"] or {}).items())) or None}
            for row in self._breach_rows()
        )
        return data_frame(rows, _BREACH_COLUMNS)

    @property
    def confusion_matrix(self) -> pd.DataFrame:
        """Labels down, predictions across."""
        counts = self.curve("confusion_matrix").set_index([*self._levels, "label", "prediction"])
        return counts["count"].unstack(fill_value=0)

    @property
    def per_class(self) -> pd.DataFrame:
        table = self.curve("per_class").set_index([*self._levels, "class"])
        return table.astype({name: float for name in table if name != "support"})

    @property
    def quality(self) -> pd.DataFrame:
        """What each expectation found."""
        return data_frame(map(asdict, self.checks), [one.name for one in fields(CheckResult)]).set_index("name")

    @property
    def importance(self) -> pd.DataFrame:
        """Each feature's impact on the model, and its part in the drift."""
        return self._explained("features", FeatureWeight)

    @property
    def hotspots(self) -> pd.DataFrame:
        return self._explained("hotspots", Hotspot)

    @property
    def estimates(self) -> pd.DataFrame:
        """Estimated performance, each with a 90% interval."""
        return self._explained("estimates", Estimate)

    def curve(self, name: str, *, baseline: bool = False) -> pd.DataFrame:
        """One of the curves that `driftline metrics` lists."""
        if name not in CURVES:
            raise ConfigError(f"There is no curve {name!r}. {suggest(name, CURVES)}")
        return self._stacked(
            lambda summary: curves.curve(name, summary.baseline if baseline else summary.current), CURVES[name].columns
        )

    def histogram(self, column: str) -> pd.DataFrame:
        """Both windows' counts in the baseline's bins, and each bin's part in the PSI."""
        return self._of_column(column, curves.histogram, ("bin", "baseline", "current", "psi"))

    def value_counts(self, column: str, *, baseline: bool = False) -> pd.DataFrame:
        """The commonest 1,000 values of a categorical column, and the rest as one row."""
        return self._of_column(
            column, lambda one: curves.value_counts(one.baseline if baseline else one.current), ("value", "count")
        )

    @abstractmethod
    def _breach_rows(self) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _caption(self) -> tuple[str, list[str]]:
        """A title and notes."""

    @property
    def _levels(self) -> list[str]:
        return [name for name in ("model", "segment") if any(getattr(one.group, name) for one in self.summaries)]

    def _explained(self, part: str, kind: type[FeatureWeight | Hotspot | Estimate]) -> pd.DataFrame:
        models = self.explanation.as_json()["models"] if self.explanation else []
        rows = ({"model": model["model"], **row} for model in models for row in model[part])
        return data_frame(rows, [*{"model"}.intersection(self._levels), *(one.name for one in fields(kind))])

    def _by_column(self, family: str) -> pd.DataFrame:
        names = [metric.name for metric in BUILT_IN if metric.family == family]
        table = self.measurements
        table = table[table["metric"].isin(names)].fillna({"segment": ""})
        wide = table.set_index([*self._levels, "column", "metric"])["value"].unstack()
        return wide[[name for name in names if name in wide]]

    def _stacked(self, rows_of: Callable[[Summary], list[Row]], columns: Sequence[str]) -> pd.DataFrame:
        import pandas as pd

        rows = [
            {"model": summary.group.model, "segment": describe_segment(summary.group.segment), **row}
            for summary in self.summaries
            for row in rows_of(summary)
        ]
        return pd.DataFrame(rows, columns=[*self._levels, *columns])

    def _of_column(
        self, name: str, rows_of: Callable[[ColumnSummary], list[Row]], columns: Sequence[str]
    ) -> pd.DataFrame:
        if name not in (known := self.summaries[0].columns):
            raise ConfigError(f"The column {name!r} was not measured. {suggest(name, known)}")
        return self._stacked(lambda summary: rows_of(summary.columns[name]), columns)

    def _repr_html_(self) -> str:
        title, notes = self._caption()
        notes = [*notes, *(self.explanation.sentences if self.explanation else ())]
        metrics, drift = self.metrics, self.drift
        sections = {
            "Breaches": self.breaches.dropna(axis=1, how="all"),
            "Metrics": metrics[["value", "baseline", "degradation", "reason", "note"]].dropna(axis=1, how="all"),
            "Data quality": self.quality[["status", "detail"]],
            "Estimated performance": self.estimates,
            "Hotspots": self.hotspots,
            "Feature importance": self.importance,
            "Confusion matrix": self.confusion_matrix,
            "Drift": drift.dropna(how="all").sort_values("psi", ascending=False) if "psi" in drift else drift,
        }
        parts = [f"<h3>{escape(title)}</h3>", *(f"<p>{escape(note)}</p>" for note in notes)]
        for heading, table in sections.items():
            if not table.empty:
                html = table.to_html(na_rep="", float_format="{:.4g}".format, max_rows=_NOTEBOOK_ROWS, border=0)
                parts.append(f"<h4>{heading}</h4>{html}")
        return f"<div>{''.join(parts)}</div>"
