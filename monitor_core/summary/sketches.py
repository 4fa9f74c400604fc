"""A period summarised once, in a form that merges with other periods. It holds no row."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.summary.columns import LISTED_VALUES
from monitor_core.summary.groups import Group
from monitor_core.summary.moments import Moments
from monitor_core.summary.numeric import Binning
from monitor_core.summary.outcomes import Outcomes
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.stored import MOST_HASHES

EVERY_HASH, NO_HASH = 2**63 - 1, -1
ERRORS, ABSOLUTE_ERRORS = "errors", "absolute errors"
OUTCOME_PRECISION = 3
"""An AUC sums the errors of two sketches, so scores are sketched this much more finely than features."""


class NumericSketch(NamedTuple):
    moments: Moments
    ordered: Quantiles

    def reached(self, points: Floats) -> list[int]:
        return list(np.rint(self.ordered.cumulative(points)).astype(int).tolist())


class CategorySketch(NamedTuple):
    """Value counts by keyed hash. Of too many, the commonest are kept, and a bottom-k sample of the rest."""

    rows: int
    present: int
    unique: int
    hashes: Integers
    counts: Integers
    limit: int = EVERY_HASH
    """Every value that hashes to no more than this is here."""

    def bounded(self) -> "CategorySketch":
        if len(self.hashes) <= MOST_HASHES:
            return self
        limit = min(int(np.partition(self.hashes, MOST_HASHES - 1)[MOST_HASHES - 1]), self.limit)
        is_kept = self.hashes <= limit
        is_kept[np.lexsort([self.hashes, -self.counts])[: 10 * LISTED_VALUES]] = True
        return self._replace(hashes=self.hashes[is_kept], counts=self.counts[is_kept], limit=limit)


@dataclass(slots=True)
class NumericSketches:
    """One numeric column of a period, with an entry for each of its groups."""

    groups: list[NumericSketch]


@dataclass(slots=True)
class CategorySketches:
    """One categorical column of a period, with an entry for each of its groups."""

    groups: list[CategorySketch]
    names: dict[int, str] = field(default_factory=dict)
    """The values that may be stored, by their hashes."""
    is_hidden: bool = False
    order: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """Once stored: every value's hash, in the order of their texts, which decides between equally common ones."""


class OutcomeSketch(NamedTuple):
    """A group's counts and sums, with the distributions that its ranks need: see `score_key`, and ERRORS."""

    outcomes: Outcomes
    distributions: dict[str, Quantiles]


@dataclass(slots=True)
class PeriodSketch:
    """Each list has the groups in one order. Only `outcomes` and the label's column depend on labels."""

    groups: list[Group]
    rows: list[int]
    columns: dict[str, NumericSketches | CategorySketches] = field(default_factory=dict)
    outcomes: list[OutcomeSketch] = field(default_factory=list)

    def counts(self, column: str) -> Counter[int]:
        """The rows of each value of a categorical column, by its hash."""
        found = Counter[int]()
        if isinstance(sketches := self.columns[column], CategorySketches):
            for one in (one for group, one in zip(self.groups, sketches.groups, strict=True) if not group.segment):
                found.update(dict(zip(one.hashes.tolist(), one.counts.tolist(), strict=True)))
        return found


def precision_for(bins: Binning) -> float:
    """How finely to sketch a column. PSI and JS sum the errors of its bins, so more than ten need a finer sketch."""
    return max((bins if isinstance(bins, int) else len(bins) + 1) / 10, 1.0)


def score_key(name: str, *, positive: bool) -> str:
    """Of the scores for a class, turned so that high is positive, among the rows with that label or without it."""
    return f"{'+' if positive else '-'}{name}"
