"""What a sample shows of how two columns go together. `init` tests each role that names suggest against this."""

from collections.abc import Sequence

import pandas as pd

from monitor_core.policy.contradictions import is_worse_than_chance, lies_apart
from monitor_core.setup.survey import Sampled
from monitor_core.summary.classes import class_name, means_unknown

# With fewer rows, a real label can agree with a model in all of them.
_ENOUGH_ROWS = 100
_CALIBRATION_BINS = 5


def direction(scores: pd.Series, is_positive: pd.Series) -> int:
    """1 if high scores clearly go with the class, -1 if low ones do, and otherwise 0."""
    scores, is_positive = scores.align(is_positive, join="inner")
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    if not (positives and negatives):
        return 0
    area = float(scores.rank()[is_positive].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    return is_worse_than_chance(1 - area, positives, negatives) - is_worse_than_chance(area, positives, negatives)


def is_cut_from(column: Sampled, score: Sampled, owners: Sequence[Sampled] = ()) -> bool:
    """Whether a threshold on the score gives the column's two classes in every row, as it gives a prediction.

    Each value of the `owners`, such as a version, may have a threshold of its own.
    """
    rows = pd.DataFrame({"score": score.values, "class": column.classes}).dropna()
    counts = rows["class"].value_counts()
    if len(counts) != 2 or len(rows) < _ENOUGH_ROWS or counts.min() < _CALIBRATION_BINS:
        return False
    parts = [part for _, part in rows.groupby([one.classes for one in owners])] if owners else []
    parts = parts if 0 < len(parts) * _ENOUGH_ROWS <= len(rows) else [rows]
    ranges = (part.groupby("class")["score"].agg(["min", "max"]).sort_values(["min", "max"]) for part in parts)
    return all(len(one) < 2 or one["max"].iloc[0] <= one["min"].iloc[1] for one in ranges)


def is_confidence_in(score: Sampled, column: Sampled) -> bool:
    """Whether the score is that of the likeliest of the column's classes, which is never under an even share."""
    if not score.is_probability or len(score.values) < _ENOUGH_ROWS or column.distinct < 2:
        return False
    return bool(score.values.min() >= 1 / column.distinct) and not is_calibrated(score, column)


def sentinels(values: pd.Series) -> list[float]:
    """The least or greatest number, where it is common, lies apart and is spelt like -1 or 9999."""
    ends = [end for end in {values.min(), values.max()} if means_unknown(class_name(end))]
    return sorted(
        end
        for end in ends
        if (values == end).mean() >= 0.01 and lies_apart(end, *values[values != end].agg(["min", "max"]))
    )


def is_copy(column: Sampled, classes: pd.Series) -> bool:
    ours, theirs = column.classes.align(classes, join="inner")
    return len(ours) >= _ENOUGH_ROWS and ours.nunique() > 1 and bool((ours == theirs).all())


def is_calibrated(score: Sampled, column: Sampled) -> bool:
    """Whether a column of 0 and 1 is 1 about as often as the score says. Hardly any feature is so by chance."""
    if (
        not score.is_probability
        or column.distinct != 2
        or set(column.classes) != {"0", "1"}
        or is_cut_from(column, score)
    ):
        return False
    scores, hits = score.values.align(column.classes == "1", join="inner")
    if len(scores) < 2 * _ENOUGH_ROWS or direction(scores, hits) < 1:
        return False
    bins = pd.qcut(scores.rank(method="first"), _CALIBRATION_BINS, labels=False)
    said, found = scores.groupby(bins).mean(), hits.groupby(bins).mean()
    return bool(((said - found) ** 2).mean() < 0.15 * said.var(ddof=0))


def best_classes(group: Sequence[Sampled], classes: pd.Series) -> dict[str, Sampled]:
    """Each score under the class in whose rows it is highest, by greedy matching."""
    scores = pd.concat([one.values for one in group], axis=1, keys=range(len(group)))
    means = (scores - scores.mean()).groupby(classes).mean().fillna(0)
    rises = [(rise, row, at) for row, own in enumerate(means.to_numpy().tolist()) for at, rise in enumerate(own)]
    matched: dict[int, int] = {}
    for _, row, at in sorted(rises, reverse=True):
        if row not in matched and at not in matched.values():
            matched[row] = at
    return {str(means.index[row]): group[at] for row, at in sorted(matched.items())}
