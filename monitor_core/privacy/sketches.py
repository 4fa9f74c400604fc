"""Applies the rules to a period's sketch, on its way into the store."""

import numpy as np

from monitor_core.privacy.concealment import drops_rare, refuse_personal_classes, stored_groups
from monitor_core.privacy.rules import Privacy, anonymous
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary, Profile
from monitor_core.summary.groups import WindowSummary
from monitor_core.summary.sketches import CategorySketches, NumericSketches, PeriodSketch


def storable_sketch(privacy: Privacy, sketch: PeriodSketch, window: WindowSummary) -> PeriodSketch:
    """What may be stored of a period's sketch, given its summary before that is concealed.

    Groups with no rows are left out, and the others put in an order that does not depend on what was read with them.
    """
    named = stored_groups(privacy, list(zip(sketch.groups, sketch.rows, strict=True)))
    order = sorted(
        (at for at, rows in enumerate(sketch.rows) if rows), key=lambda at: repr(anonymous(sketch.groups[at]))
    )
    result = PeriodSketch([named[sketch.groups[at]] for at in order], [sketch.rows[at] for at in order])
    result.outcomes = [sketch.outcomes[at] for at in order if sketch.outcomes]
    for name, column in sketch.columns.items():
        own = [one.columns[name] for one in window.groups if not one.group.segment]
        for one in own:
            refuse_personal_classes(privacy, one)
        if isinstance(column, CategorySketches):
            counts, is_hidden = sketch.counts(name), any(map(privacy.must_hide, own))
            fewest = QUOTABLE_COUNT if drops_rare(privacy, own[0]) else 1
            names = {} if is_hidden else {key: column.names[key] for key, rows in counts.items() if rows >= fewest}
            groups = [column.groups[at] for at in order]
            every = np.unique(np.concatenate([np.zeros(0, np.int64), *(one.hashes for one in groups)])).tolist()
            by_text = np.array(sorted(every, key=column.names.__getitem__), np.int64)
            result.columns[name] = CategorySketches(groups, names, is_hidden, by_text)
        elif not hides_numbers(privacy, name):
            result.columns[name] = NumericSketches([column.groups[at] for at in order])
    return result


def hides_numbers(privacy: Privacy, name: str) -> bool:
    """Whether nothing of use can be stored of a numeric column, since its quantiles and edges are values."""
    return privacy.must_hide(ColumnSummary(name, "numeric", "feature", Profile(0, 0), Profile(0, 0)))
