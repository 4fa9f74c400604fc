"""Applies the rules to summaries: before they are judged, and again on their way into the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from monitor_core.config.fields import folded
from monitor_core.errors import DataError, listing
from monitor_core.hashing import key_id
from monitor_core.privacy.recognition import looks_personal
from monitor_core.privacy.rules import Privacy, is_pseudonym, pseudonym
from monitor_core.summary.columns import QUOTABLE_COUNT, Bins, ColumnSummary, Profile
from monitor_core.summary.groups import Group, Summary, WindowSummary
from monitor_core.summary.stored import ColumnBaseline, GroupBaseline, stand_in


def conceal(privacy: Privacy, window: WindowSummary) -> frozenset[str]:
    """Mark the columns whose values must not leave the run, and name them. Personal names become pseudonyms."""
    whole = [column for summary in window.groups if not summary.group.segment for column in summary.columns.values()]
    for column in whole:
        refuse_personal_classes(privacy, column)
    hidden = {column.name for column in whole if privacy.must_hide(column)}
    renamed = set[str | None]()
    for summary in window.groups:
        for name in hidden & summary.columns.keys():
            summary.columns[name].redacted = True
        summary.group = privacy.group(summary.group)
        summary.versions = {privacy.name(privacy.version, name): rows for name, rows in summary.versions.items()}
        names = [(privacy.model, summary.group.model), *summary.group.segment]
        names += ((privacy.version, name) for name in summary.versions)
        renamed |= {column for column, value in names if is_pseudonym(value)}
    if found := {name for name in (*hidden, *renamed) if name and folded(name) not in privacy.redacted}:
        window.notes.append(
            f"Values are hidden where they may be personal or are no small vocabulary: {listing(found, most=50)}. "
            "To see them, list the column under columns.show."
        )
    return frozenset(map(folded, hidden))


def refuse_personal_classes(privacy: Privacy, column: ColumnSummary) -> None:
    if column.role != "feature" and folded(column.name) not in privacy.shown:
        values = (value for side in (column.current, column.baseline) for value, _ in side.top)
        if any(map(looks_personal, values)):
            raise DataError(
                f"columns.{column.role}: {column.name!r} holds what looks like personal data, which would be stored "
                "and sent as the names of classes. Name another column, or list this one under columns.show."
            )


def stored_groups(privacy: Privacy, sizes: Sequence[tuple[Group, int]]) -> dict[Group, Group]:
    """Each group as the store names it, given its rows. A segment of very few would name a rare value."""
    named = {group: privacy.group(group) for group, _ in sizes}
    rows: Counter[object] = Counter()
    for group, count in sizes:
        rows[group.segment] += count
    for group, known in named.items():
        if rows[group.segment] < QUOTABLE_COUNT and not privacy.is_condition(group.segment):
            segment = tuple(
                (column, value if value is None or folded(column) in privacy.chosen else pseudonym(value))
                for column, value in known.segment
            )
            named[group] = known._replace(segment=segment)
    return named


def storable_summary(privacy: Privacy, summary: Summary) -> Summary:
    """The summary without its rare values. Those of hidden columns are gone from a result already."""
    columns = {
        name: column if column.kind == "numeric" or not drops_rare(privacy, column) else _without_rare(column)
        for name, column in summary.columns.items()
    }
    return replace(summary, columns=columns, versions=common_versions(summary.versions))


def common_versions(versions: dict[str, int]) -> dict[str, int]:
    return {name: rows for name, rows in versions.items() if rows >= QUOTABLE_COUNT}


def storable_baseline(
    privacy: Privacy, kept: dict[Group, GroupBaseline], window: WindowSummary
) -> dict[Group, GroupBaseline]:
    """What may be kept of a baseline, given the concealed window that was compared with it."""
    columns = {name: column for summary in window.groups for name, column in summary.columns.items()}
    named = stored_groups(privacy, [(group, part.outcomes.rows) for group, part in kept.items()])
    result = {}
    for group, part in kept.items():
        references = {}
        for name, reference in part.columns.items():
            if (column := columns[name]).redacted:
                # A numeric column's edges are values, so nothing of use can be kept.
                if column.kind == "categorical":
                    references[name] = reference.withheld()
            elif column.kind == "categorical" and drops_rare(privacy, column):
                references[name] = _reference_without_rare(reference)
            else:
                references[name] = reference
        has_hashes = named[group] != group or any(one.bin_hashes for one in references.values())
        result[named[group]] = replace(part, columns=references, key=key_id() if has_hashes else "")
    return result


def drops_rare(privacy: Privacy, column: ColumnSummary) -> bool:
    return column.role == "feature" and folded(column.name) not in privacy.shown


def _stand_ins(*sides: Profile) -> dict[str, str]:
    counts: Counter[str] = Counter()
    for side in sides:
        counts.update(dict(side.top))
    rare = (value for value, count in counts.items() if count < QUOTABLE_COUNT or value in sides[0].unnamed)
    return {value: stand_in(number) for number, value in enumerate(rare, 1)}


def _renamed(profile: Profile, names: dict[str, str]) -> Profile:
    return replace(profile, top=[(names.get(value, value), count) for value, count in profile.top], unnamed={})


def _renamed_bins(bins: Bins | None, names: dict[str, str]) -> Bins | None:
    return Bins(values=[names.get(value, value) for value in bins.values]) if bins and bins.values else bins


def _without_rare(column: ColumnSummary) -> ColumnSummary:
    if not (names := _stand_ins(column.baseline, column.current)):
        return column
    current, baseline = _renamed(column.current, names), _renamed(column.baseline, names)
    return replace(column, current=current, baseline=baseline, bins=_renamed_bins(column.bins, names))


def _reference_without_rare(reference: ColumnBaseline) -> ColumnBaseline:
    names = _stand_ins(reference.profile)
    return replace(reference, profile=_renamed(reference.profile, names), bins=_renamed_bins(reference.bins, names))
