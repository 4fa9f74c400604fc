"""A baseline that is summarised already, so that a window can be compared with it without reading its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from monitor_core.summary.columns import Bins, Profile
from monitor_core.summary.groups import Group
from monitor_core.summary.outcomes import LabelCounts, Outcomes
from monitor_core.windows import Window

GRID_POINTS = 2000
MOST_HASHES = 100_000


@dataclass(slots=True)
class ColumnBaseline:
    """One column of one group."""

    profile: Profile
    bins: Bins | None = None
    history: list[Profile] = field(default_factory=list)
    grid: list[float] = field(default_factory=list)
    """Numeric: every value, or where there are more than GRID_POINTS, the middle one of each equal share."""
    bin_hashes: list[int] = field(default_factory=list)
    """Categorical: the hash of each bin's value."""
    hashes: list[int] = field(default_factory=list)
    """Categorical: the MOST_HASHES smallest hashes of the distinct values, sorted. Any that a cut drops are a random
    part, so the values that hash below the cut are a fair sample for `unseen`."""
    redacted: bool = False
    approximate: set[str] = field(default_factory=set)
    """The names of the metrics that are not exact against it, since its ranks came from a sample or a sketch."""

    def withheld(self) -> ColumnBaseline:
        """Of a categorical column: its counts and hashes, without the values."""
        return replace(self, profile=self.profile.counts_only(), bins=self.bins and Bins(), redacted=True)


@dataclass(slots=True)
class GroupBaseline:
    """One model and segment."""

    outcomes: Outcomes = field(default_factory=lambda: Outcomes(0))
    history: list[Outcomes] = field(default_factory=list)
    periods: list[Window] = field(default_factory=list)
    columns: dict[str, ColumnBaseline] = field(default_factory=dict)
    key: str = ""
    """The id of the key that made its hashes and pseudonyms, if it has any."""
    is_whole: bool = True
    """False once hidden columns are set aside because this process lacks that key."""


@dataclass
class StoredBaseline:
    """Its groups may go by pseudonyms. `alias` gives a group and its pseudonym one form."""

    groups: dict[Group, GroupBaseline] = field(default_factory=dict)
    alias: Callable[[Group], Group] = lambda group: group
    labels: LabelCounts = field(default_factory=LabelCounts)
    """Of the whole models, where the baseline is periods of the source."""
    classes: frozenset[str] = frozenset()
    """Those that its rows have as a prediction, where that is a column."""
    is_shared: bool = False
    """Whether it is every model's, as a table with no model column is."""

    def of(self, group: Group) -> GroupBaseline:
        """An empty one if the baseline lacks the group."""
        return self.groups.get(group) or self._by_alias.get(self._key(group)) or GroupBaseline()

    def absent_from(self, groups: Sequence[Group]) -> list[Group]:
        present, models = set(map(self.alias, groups)), dict.fromkeys(group.model for group in groups)
        own = [Group(model, one.segment) for model in models for one in self.groups] if self.is_shared else self.groups
        return [group for group in dict.fromkeys(own) if self.alias(group) not in present]

    def _key(self, group: Group) -> Group:
        return self.alias(Group(None, group.segment) if self.is_shared else group)

    @cached_property
    def _by_alias(self) -> dict[Group, GroupBaseline]:
        return {self._key(group): part for group, part in self.groups.items()}


def stand_in(number: int) -> str:
    """For a value that is too rare to be stored."""
    return f"(rare value {number})"
