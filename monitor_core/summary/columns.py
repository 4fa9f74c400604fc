"""Summaries of one column."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["numeric", "categorical"]
Role = Literal["feature", "prediction", "score", "label"]

PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99)
CATEGORY_BINS = 50
LISTED_VALUES = 1000
# No message, page or report quotes a value that occurs fewer times than this.
QUOTABLE_COUNT = 5


@dataclass(slots=True)
class Bins:
    """Bins made from the baseline alone. In every list of bin counts, missing values come last.

    Numeric: a bin includes its upper edge and the outer two are unbounded, so n edges give n + 2 counts. A value with
    a bin of its own is two edges: the float just below it, and itself.
    Categorical: a bin for each value and one for all others, so n values give n + 2 counts.
    """

    edges: list[float] | None = None
    values: list[str] | None = None


@dataclass(slots=True)
class Profile:
    """A column over some rows: the current window, the whole baseline, or one period of the baseline.

    Fields for the other kind of column, and statistics of no values, are None or empty.
    """

    rows: int
    count: int
    """Values present: not null, NaN or infinite."""
    bin_counts: list[int] = field(default_factory=list)
    """Empty when the baseline has no rows."""

    infinite: int = 0
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    percentiles: list[float] | None = None
    """At PERCENTILES. Periods have none."""
    tails: tuple[int, int] | None = None
    """How many values lie below the baseline's p01, and above its p99."""

    unique: int | None = None
    unseen: int | None = None
    """How many values the baseline never had; for a period, that no other period had."""
    top: list[tuple[str, int]] = field(default_factory=list)
    """The LISTED_VALUES commonest values with their counts, ties by text. Periods have none."""
    unnamed: dict[str, int] = field(default_factory=dict)
    """In a merge of sketches, the stand-ins in `top`, each with its value's hash. It is never stored."""

    @property
    def missing(self) -> int:
        return self.rows - self.count

    def counts_only(self) -> "Profile":
        return Profile(self.rows, self.count, self.bin_counts, self.infinite, unique=self.unique, unseen=self.unseen)


@dataclass(slots=True)
class ColumnSummary:
    """One column of one model and segment, in the current window and the baseline."""

    name: str
    kind: Kind
    role: Role
    current: Profile
    baseline: Profile
    bins: Bins | None = None
    """None when the baseline has no rows."""
    history: list[Profile] = field(default_factory=list)
    """One for each of `Summary.periods`, counted in the same bins."""
    ks: float | None = None
    earth_mover: float | None = None
    """The Wasserstein distance in the column's own unit. Like `ks`, only on request."""
    redacted: bool = False
    """Values, edges and statistics are for judging only: `withheld` gives what may be stored or shown."""
    problem: str | None = None
    """Why the column could not be measured, such as text where numbers were expected."""
    approximate: set[str] = field(default_factory=set)
    """The names of the metrics that are not exact."""

    def withheld(self) -> "ColumnSummary":
        """This summary without anything that gives away a value of a redacted column."""
        if not self.redacted:
            return self

        return ColumnSummary(
            self.name,
            self.kind,
            self.role,
            self.current.counts_only(),
            self.baseline.counts_only(),
            bins=Bins() if self.bins else None,
            history=[period.counts_only() for period in self.history],
            ks=self.ks,
            redacted=True,
            problem=self.problem,
            approximate=self.approximate,
        )
