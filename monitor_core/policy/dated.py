"""Features that the calendar sets, such as a weekday or a holiday flag. It is no fault when they jump."""

import re

from monitor_core.policy.case import Setting
from monitor_core.summary.columns import ColumnSummary, Profile

_CALENDAR = frozenset(
    {"date", "dt", "ds", "day", "dom", "dow", "doy", "wday", "weekday", "weekend", "workday", "workingday", "holiday"}
    | {"week", "month", "mnth", "quarter", "qtr", "season", "year", "yr", "christmas", "payday"}
    | {"dayofweek", "dayofmonth", "dayofyear", "weekofyear"}
)
_OF_HOURS = frozenset({"hour", "hr", "hod", "night", "peak", "daypart"})
_FILLERS = frozenset({"is", "of", "the", "in", "name", "num", "number", "flag", "sin", "cos", "working", "business"})
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def is_constant(profile: Profile) -> bool:
    return profile.unique == 1 if profile.min is None else profile.min == profile.max


def constant_of(profile: Profile) -> float:
    """What tells one constant period from another: its number, or the bin of its category."""
    return profile.min if profile.min is not None else profile.bin_counts.index(profile.count)


def is_named_for_calendar(setting: Setting, column: ColumnSummary) -> bool:
    """The name and the data must agree: a `plane_year` or a `days_overdue` varies within each period."""
    words = {word.lower() for word in _WORDS.findall(column.name)}
    known = _CALENDAR | _OF_HOURS if setting.monitor.calendar.unit == "hour" else _CALENDAR
    if column.role != "feature" or words.isdisjoint(known):
        return False
    periods = [period for period, _ in setting.periods(column)]
    if len(periods) < 3 and ("holiday" in words or words <= known | _FILLERS):
        return True
    # Where the feature's day and the window's begin at different hours, each period holds two values.
    return (
        bool(periods)
        and 2 * sum(map(_at_most_two_values, periods)) >= len(periods)
        and (2 * sum(map(is_constant, periods)) >= len(periods) or words <= known | _FILLERS)
    )


def _at_most_two_values(profile: Profile) -> bool:
    if profile.min is None or profile.max is None:
        return (profile.unique or 0) <= 2
    return profile.max - profile.min <= 1 or is_constant(profile)


def is_dated(setting: Setting, column: ColumnSummary) -> bool:
    """Whether the column is named for the calendar, or takes one value in each period and changes between them."""
    constants = [period for period, _ in setting.periods(column) if period.count > 1 and is_constant(period)]
    if len(constants) > 1 and len(constants) >= 0.9 * sum(period.count > 1 for period in column.history):
        values = [constant_of(period) for period in constants]
        # A single odd period may have been a fault, unless it is one of very few.
        odd = len(values) - max(map(values.count, values))
        if odd > (len(values) > 7) or sum(bool(period.unseen) for period in constants) > 1:
            return True
    return is_named_for_calendar(setting, column)


def breaks_weekly_cycle(setting: Setting, column: ColumnSummary) -> bool:
    """Whether a column that has always told the weekday now tells another."""
    periods = setting.periods(column)
    if len(periods) < 14 or not all(is_constant(period) for period, _ in periods):
        return False
    pairs = {(season, constant_of(period)) for period, season in periods}
    by_season = dict(pairs)
    is_cycle = len(pairs) == len(by_season) == len(set(by_season.values())) >= 5
    return is_cycle and by_season.get(setting.season) not in (None, constant_of(column.current))
