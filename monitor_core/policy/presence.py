"""Whether the rows and columns are there at all."""

import math
from collections.abc import Iterator

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.noise import Point, usual
from monitor_core.policy.phrases import movement
from monitor_core.policy.verdict import NO_DATA, Subject, Verdict
from monitor_core.summary.groups import WindowSummary

NO_ROWS = "the window has no rows"
SCHEMA = "schema"
# The least fall and rise that count, as factors. They count twice with under three periods to go by, and on a young
# log's first of each weekday.
FALL, RISE = 1.4, 1.8


def no_data(window: WindowSummary, settings: list[Setting]) -> Iterator[Verdict]:
    """A verdict on the whole window, and on each model while any has rows."""
    by_model: dict[str | None, list[Setting]] = {None: settings}
    by_model |= {setting.summary.group.model: [setting] for setting in settings}
    for model, own in by_model.items():
        subject = Subject(NO_DATA, model)
        if rows := sum(setting.summary.current.rows for setting in own):
            yield Verdict(subject, "row_count", None, rows, 0, f"{rows:,} rows")
        elif model is not None and not window.rows:
            yield Verdict(subject, "row_count", skipped=NO_ROWS)
        elif all(map(_is_day_off, own)):
            yield Verdict(subject, "row_count", skipped="this time of the week or day never has rows")
        else:
            yield Verdict(subject, "row_count", "critical", 0, 0, "no rows")


def _is_day_off(setting: Setting) -> bool:
    """Whether the same weekday or hour was always empty, twice or more, between periods that had rows."""
    rows = [outcomes.rows for outcomes in setting.summary.history]
    filled = [at for at, count in enumerate(rows) if count]
    like = [at for at, season in enumerate(setting.seasons) if season == setting.season]
    if not filled or any(rows[at] for at in like):
        return False
    # A log that has lately gone silent on its working days too has stopped.
    working = {setting.seasons[at] for at in filled}
    has_stopped = any(season in working for season in setting.seasons[filled[-1] + 1 :])
    return not has_stopped and sum(filled[0] < at < filled[-1] for at in like) >= 2


def schema(window: WindowSummary) -> Iterator[Verdict]:
    """A breach for each column that is gone, has another type or cannot be read."""
    columns = [column for group in window.groups for column in group.columns.values()]
    faults = {column.name: column.problem for column in columns if column.problem}
    for change in window.schema_changes:
        faults[change.column] = f"type {change.was} to {change.now}" if change.now else "the column is gone"
    for name in dict.fromkeys([*(column.name for column in columns), *faults]):
        subject = Subject(SCHEMA, column=name)
        yield Verdict(subject, SCHEMA, "critical" if name in faults else None, change=faults.get(name, "as it was"))


def volume(case: Case) -> Verdict:
    """Far fewer or far more rows than windows of this kind have. Empty periods are outages, and set no example."""
    setting, summary = case.setting, case.setting.summary
    rows, length = summary.current.rows, setting.window.end - setting.window.start
    sizes = [
        (outcomes.rows * (length / (period.end - period.start)), season)
        for period, outcomes, season in zip(summary.periods, summary.history, setting.seasons, strict=False)
        if outcomes.rows
    ]
    if setting.monitor.is_snapshot and not setting.baseline.is_given and summary.baseline.rows:
        sizes = [(summary.baseline.rows, None)]
    if not sizes or not rows:
        return case.skip("row_count", "the baseline does not say how many rows are usual" if rows else NO_ROWS)
    # The first period of a young log began partway, so it says little.
    is_young = bool(summary.history) and not summary.history[0].rows
    if is_young and len(sizes) > 1 and sizes[0][0] < sizes[1][0]:
        sizes = sizes[1:]
    points = [Point(math.log(size), 1 / size, season) for size, season in sizes]
    band = usual(points, Point(0.0, 0.0, setting.season), setting.strictness)
    like = sorted(size for size, season in sizes if season == setting.season)
    normal = like[len(like) // 2] if like else math.exp(band.centre)
    power = setting.strictness.min_effect * (1 if len(sizes) >= 3 and (like or not is_young) else 2)
    # Counts that arrive at random vary by half a unit on the scale of their square root.
    chance = setting.strictness.z / 2 * math.sqrt(1 + 1 / len(sizes))
    if rows < normal:
        limit = min(math.exp(band.low), normal / FALL**power, max(math.sqrt(normal) - chance, 0) ** 2)
    else:
        limit = max(math.exp(min(band.high, 50)), normal * RISE**power, (math.sqrt(normal) + chance) ** 2)
    change = movement("rows", round(normal), rows)
    is_first_full = is_young and len(sizes) == 1 and rows > normal
    if (rows - limit) * (limit - normal) < 0 or is_first_full:
        return case.in_order("row_count", rows, limit, change, absorbed=case.is_still_off(rows))
    return case.breach("row_count", rows, limit, change, critical=rows <= normal / 4, normal=normal, onset=rows)
