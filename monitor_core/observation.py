"""One window on its way through the pipeline: what is due, what was read, and what was measured."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from monitor_core.config.sources import Baseline
from monitor_core.metrics.measuring import Measured
from monitor_core.summary.checks import CheckResult
from monitor_core.windows import Window


@dataclass(frozen=True, slots=True)
class Stamp:
    """What a run read. If the warehouse would now give another stamp, the window is out of date."""

    rows: int
    labelled: int
    baseline_rows: int
    own: str
    """A digest of the window's rows and labels, and likewise of its baseline periods'."""
    baseline: str
    own_unlabelled: str = ""
    """The same two without the labels, and a digest of the settings. Store formats 0001 and 0002 have none."""
    baseline_unlabelled: str = ""
    settings: str = ""
    groups: str = ""
    """A digest of each model's and segment's rows, which only a read gives."""

    def differs_only_in_labels(self, other: "Stamp") -> bool:
        return other.groups in ("", self.groups) and all(
            getattr(self, name) == getattr(other, name)
            for name in ("own_unlabelled", "baseline_unlabelled", "settings")
        )


class Due(NamedTuple):
    """A window to compute."""

    window: Window
    relabelled: Stamp | None = None
    """The stored one, where only labels have changed since. Only what needs them is then redone."""

    @property
    def labels_only(self) -> bool:
        return self.relabelled is not None


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a window's numbers come from."""

    definition: dict[str, Any]
    as_of: str
    baseline: dict[str, Any]
    versions: list[dict[str, Any]]
    sampled: list[dict[str, str]]
    """The periods of a large baseline from which an explanation draws its rows."""


@dataclass(slots=True)
class Observation:
    """One window, measured but not yet judged."""

    window: Window
    labels_only: bool
    measured: Measured
    second: dict[Baseline, Measured]
    """Against each baseline that a policy names."""
    engine: str
    stamp: Stamp
    provenance: Provenance
    checks: list[CheckResult]
