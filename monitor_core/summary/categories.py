"""A categorical column's profile and bins, from value counts. They are sparse, so they cost no more than the rows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitor_core.arrays import Integers, Mask
from monitor_core.summary.columns import CATEGORY_BINS, LISTED_VALUES, Bins, Profile
from monitor_core.summary.stored import MOST_HASHES, ColumnBaseline


class Vocabulary(Protocol):
    """A column's distinct values, by their codes."""

    def commonest(self, side: "ValueCounts") -> Integers:
        """The places of the LISTED_VALUES commonest, ties by text."""

    def texts(self, codes: Integers) -> list[str]: ...

    def hashes(self, codes: Integers) -> Integers: ...


class ValueCounts(NamedTuple):
    """The values that occur in some rows, by rising code, with their counts."""

    codes: Integers
    counts: Integers
    rows: int
    present: int


class BinnedValues(NamedTuple):
    """The baseline's values by rising code or hash, and the bin of each. One more bin stands for all other values."""

    keys: Integers
    bins: Integers

    def places(self, keys: Integers) -> Integers:
        places = self.keys.searchsorted(keys)
        found = self.keys.take(places, mode="clip") == keys if len(self.keys) else False
        return np.where(found, places, len(self.keys))


def commonest_by_code(side: ValueCounts) -> Integers:
    return np.argsort(-side.counts, kind="stable")[:LISTED_VALUES]


def with_other_and_missing(binned: Sequence[int], present: int, rows: int) -> list[int]:
    return [*binned, present - sum(binned), rows - present]


def categorical_profile(side: ValueCounts, vocabulary: Vocabulary) -> tuple[Profile, Integers]:
    """With the places of its commonest values."""
    commonest = vocabulary.commonest(side)
    top = list(zip(vocabulary.texts(side.codes[commonest]), side.counts[commonest].tolist(), strict=True))
    return Profile(side.rows, side.present, unique=len(side.codes), top=top), commonest


def binned_baseline(profile: Profile) -> ColumnBaseline:
    """Each of the commonest values gets a bin."""
    if not profile.rows:
        return ColumnBaseline(profile)
    binned = profile.top[:CATEGORY_BINS]
    profile.bin_counts = with_other_and_missing([rows for _, rows in binned], profile.count, profile.rows)
    return ColumnBaseline(profile, Bins(values=[value for value, _ in binned]))


def categorical_baseline(
    side: ValueCounts, periods: Iterable[ValueCounts], vocabulary: Vocabulary, *, hashes: bool
) -> tuple[ColumnBaseline, BinnedValues]:
    profile, commonest = categorical_profile(side, vocabulary)
    baseline, binned = binned_baseline(profile), commonest[:CATEGORY_BINS]
    known = BinnedValues(side.codes, np.full(len(side.codes) + 1, len(binned)))
    known.bins[binned] = np.arange(len(binned))
    if not side.rows:
        baseline.history = [Profile(0, 0, unique=0) for _ in periods]
        return baseline, known
    for period in periods:
        places = side.codes.searchsorted(period.codes)
        one = Profile(period.rows, period.present, unique=len(period.codes))
        one.bin_counts = _bin_counts(one, period.counts, known.bins[places], len(binned))
        one.unseen = int(np.dot(period.counts, side.counts[places] == period.counts))
        baseline.history.append(one)
    if hashes:
        every = vocabulary.hashes(side.codes)
        baseline.bin_hashes, baseline.hashes = every[binned].tolist(), np.sort(every)[:MOST_HASHES].tolist()
    return baseline, known


def count_against(profile: Profile, side: ValueCounts, known: BinnedValues, baseline: ColumnBaseline) -> None:
    """Fill in a window's bin counts and unseen values, where it shares its codes with the baseline."""
    places = known.places(side.codes)
    profile.bin_counts = _bin_counts(profile, side.counts, known.bins[places], len(baseline.profile.bin_counts) - 2)
    profile.unseen = int(side.counts[places == len(known.keys)].sum())


def count_against_hashes(
    profile: Profile, hashes: Integers, counts: Integers, baseline: ColumnBaseline, is_drawn: Mask | None = None
) -> bool:
    """The same against a stored baseline, and whether `unseen` is exact. `is_drawn` marks a random part of values."""
    binned = np.array(baseline.bin_hashes, np.int64)
    keys = np.union1d(np.array(baseline.hashes, np.int64), binned)
    known = BinnedValues(keys, np.full(len(keys) + 1, len(binned)))
    known.bins[keys.searchsorted(binned)] = np.arange(len(binned))
    places = known.places(hashes)
    profile.bin_counts = _bin_counts(profile, counts, known.bins[places], len(binned))
    is_cut = len(keys) < (baseline.profile.unique or 0)
    if is_cut and not baseline.hashes:
        return False
    sampled = known.bins[places] == len(binned)
    if is_cut:
        # Of the values that have no bin, only those that hash below the cut can be looked up.
        sampled &= hashes <= baseline.hashes[-1]
    if is_drawn is not None:
        sampled &= is_drawn
    share = counts[sampled & (places == len(keys))].sum() / max(counts[sampled].sum(), 1)
    profile.unseen = round(share * profile.bin_counts[-2])
    return not is_cut and is_drawn is None


def _bin_counts(profile: Profile, counts: Integers, bins: Integers, values: int) -> list[int]:
    binned = np.bincount(bins, counts, values + 1)[:values].astype(int).tolist()
    return with_other_and_missing(binned, profile.count, profile.rows)
