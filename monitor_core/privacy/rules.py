"""One monitor's resolved rules on what may be stored or shown."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from monitor_core.config.fields import SQL_KEYS, as_list, folded
from monitor_core.config.monitor import Monitor
from monitor_core.errors import listing
from monitor_core.hashing import value_hash
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.privacy.recognition import Traits, is_vocabulary, looks_personal, shape_of
from monitor_core.secrets import MASK
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.explanations import Explanation, Hotspot
from monitor_core.summary.groups import NO_MODEL, POOLED, Group, Segment

REVEALING = frozenset(metric.name for metric in BUILT_IN if metric.reveals_values)
A_VALUE = "(a value)"
_COUNTING = frozenset({"schema", "count", "null_count", "null_rate", "infinite_count", "unique", "unseen_share"})
_PSEUDONYM = re.compile(r"\(hidden [\da-f]{10}\)")
_LITERAL = re.compile(r"'(?:[^']|'')*'|(?<![\w.])\d[\d.]*")
# The keys of a check that say nothing of its column's values.
_OF_CHECK = frozenset({"type", "suite", "name", "severity", "block", "mostly", "type_", "type_list"})
_CHECKED = ("column", "column_A", "column_B", "column_list")


def pseudonym(value: str) -> str:
    """The same for one value in every run that has the same key."""
    if is_pseudonym(value) or value in (POOLED, NO_MODEL):
        return value
    return f"(hidden {value_hash(value) >> 23:010x})"


def is_pseudonym(value: str | None) -> bool:
    return bool(value and _PSEUDONYM.fullmatch(value))


def is_anonymous(group: Group) -> bool:
    return is_pseudonym(group.model) or any(is_pseudonym(value) for _, value in group.segment)


def anonymous(group: Group) -> Group:
    """One form of a group, however many of its names are pseudonyms."""
    segment = tuple((column, value and pseudonym(value)) for column, value in group.segment)
    return Group(group.model and pseudonym(group.model), segment)


def values_for_error(values: Iterable[str]) -> str:
    """The values of a column that is not what the monitor takes it for, and so may hold anything."""
    listed = set(values)
    is_numeric = all(re.fullmatch(r"-?\d{0,6}(\.\d+)?(e-\d+)?", value) for value in listed)
    if is_numeric or is_vocabulary("", listed, len(listed)):
        return f"{{{listing(listed)}}}"
    return f"{len(listed):,} values like {shape_of(min(listed)[:20])!r}"


def without_cells(error: str, cells: Iterable[object]) -> str:
    """What a user's function raised, without any text of the rows that it was given, or any long number."""
    error = error[:10_000]
    for cell in sorted({one for one in cells if isinstance(one, str) and len(one) > 2}, key=len, reverse=True):
        error = error.replace(cell, A_VALUE)
    return re.sub(r"\d[\d.]{4,}", "(a number)", error)


def time_for_error(text: str) -> str:
    """A timestamp that cannot be read is quoted if it looks like one, since its spelling is what must be mended."""
    is_dated = re.search(r"\d+[-/. ]\w+,?[-/. ]\d+|\d:\d\d", text) and not looks_personal(text)
    return repr(text[:40]) if is_dated else f"like {shape_of(text[:40])!r}"


@dataclass(frozen=True)
class Privacy:
    """Columns go by their folded names. It is stored with the monitor, for readers that do not have its file."""

    redacted: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()
    """Under `columns.show`."""
    chosen: frozenset[str] = frozenset()
    """Those, and the columns that the file lists as features or outputs, or of which a policy spells a value."""
    conditions: frozenset[str] = frozenset()
    """The names of the segments that are conditions."""
    model: str | None = None
    version: str | None = None
    traits: Mapping[str, Traits] = field(default_factory=dict)
    """What samples of the rows have shown."""
    hidden: frozenset[str] = frozenset()
    """The columns that the newest run hid."""
    once_open: frozenset[str] = frozenset()
    """Those that are not open, and of which runs from before these rules have stored values."""
    once_named: Mapping[str, str] = field(default_factory=dict)
    """The names of models, versions and segments from those runs that would now be pseudonyms, each with its column."""
    erased: frozenset[str] = frozenset()
    """The redacted columns of which the store is known to hold no value."""

    def under(self, monitor: Monitor) -> Self:
        """What has been learnt, with the choices of the file as it is now."""
        columns, spelt = monitor.columns, monitor.spelt_columns
        redacted = frozenset(map(folded, columns.redact))
        return replace(
            self,
            redacted=redacted,
            shown=frozenset(map(folded, columns.show)),
            chosen=frozenset(map(folded, (*columns.show, *columns.features, *monitor.output_roles, *spelt))) - redacted,
            conditions=frozenset(one.name for one in monitor.segments if one.name),
            model=columns.model,
            version=columns.version,
            erased=self.erased & redacted,
        )

    def redacting(self, columns: Iterable[str]) -> Self:
        names = frozenset(map(folded, columns))
        return replace(self, redacted=self.redacted | names, chosen=self.chosen - names)

    def hides(self, column: str | None) -> bool:
        """Whether the column's values, and the statistics that would give one away, are withheld."""
        if column is None or (name := folded(column)) in self.chosen:
            return False
        is_listed = name in self.redacted or name in self.hidden or name in self.once_open
        return is_listed or not self.traits.get(name, Traits(is_open=True)).is_open

    def opens(self, column: str) -> bool:
        """Whether the column is known to be safe, which one that nobody has looked at is not."""
        return not self.hides(column) and (folded(column) in self.chosen or folded(column) in self.traits)

    def withholds(self, column: str | None, metric: str) -> bool:
        return metric in REVEALING and self.hides(column)

    def must_hide(self, column: ColumnSummary) -> bool:
        """As `hides`, but by all the values of a window and its baseline too."""
        if column.role != "feature" or folded(column.name) in self.chosen:
            return False
        sides = (column.current, column.baseline)
        distinct = max(side.unique or 0 for side in sides)
        return self.hides(column.name) or not is_vocabulary(
            column.name, {value for side in sides for value, _ in side.top}, distinct
        )

    def name(self, column: str | None, value: str) -> str:
        """A model, a version or a segment's value, or else its pseudonym."""
        if column is None or (name := folded(column)) in self.chosen:
            return value
        is_personal = name in self.redacted or self.traits.get(name, Traits()).is_personal or looks_personal(value)
        return pseudonym(value) if is_personal or value in self.once_named else value

    def words(self, column: str | None, metric: str, text: str) -> str:
        """What was said of a column, perhaps before it was hidden."""
        if column is None or not self.hides(column) or folded(column) in self.erased:
            return text
        if metric.startswith("expectation"):
            return re.sub(r"(?:; expected |(?<=found ))[^;]*", lambda said: "" if said[0][0] == ";" else A_VALUE, text)
        if '"' in text:
            return re.sub(r'".*"|".*', A_VALUE, text, flags=re.DOTALL)
        is_safe = metric in _COUNTING or not re.search(r"\d", re.sub(r"(psi|js) \S+$", "", text))
        return text if is_safe else "not described, as the column's values are hidden"

    def finding(self, finding: Mapping[str, Any]) -> dict[str, Any]:
        """A breach or an incident, as JSON."""
        column, metric = finding["column"], finding["metric"]
        group = self.group(Group(finding["model"], tuple((finding["segment"] or {}).items())))
        safe = {"model": group.model, "segment": dict(group.segment) or None}
        safe["change"] = self.words(column, metric, finding["change"])
        if self.withholds(column, metric) or (self.hides(column) and metric == "expectation"):
            safe |= {"value": None, "threshold": None}
        return {**finding, **safe}

    def message(self, content: dict[str, Any]) -> dict[str, Any]:
        """A message as the outbox keeps it."""
        notices = []
        for notice in content["notices"]:
            safe, charted = (
                self.finding(notice["incident"]),
                notice["chart"] and notice["chart"]["caption"].split(",")[0],
            )
            if safe != notice["incident"] or self.withholds(safe["column"], charted or ""):
                title = safe["column"] or safe["policy"]
                facts = f"policy {safe['policy']} · incident {safe['id']}"
                notice = notice | {
                    "incident": safe,
                    "title": title,
                    "change": safe["change"],
                    "facts": facts,
                    "chart": None,
                }
            notices.append(notice)
        if notices == content["notices"]:
            return content
        return content | {"notices": notices, "headline": f"{notices[0]['title']}: {notices[0]['change']}"}

    def column(self, column: ColumnSummary) -> ColumnSummary:
        return replace(column, redacted=True).withheld() if self.must_hide(column) else column

    def explanation(self, explanation: Explanation) -> Explanation:
        """Without the hotspots of hidden columns, or any sentence on those."""

        def is_safe(spot: Hotspot) -> bool:
            named = [*spot.columns, *(re.findall(r"\S+", spot.measure) if spot.kind == "drift" else ())]
            is_measured = spot.kind == "drift" and any(name in folded(spot.measure) for name in self.redacted)
            return not (is_measured or any(map(self.hides, named)))

        models = [replace(model, hotspots=list(filter(is_safe, model.hotspots))) for model in explanation.models]
        return replace(
            explanation, models=models, sentences=explanation.sentences if models == explanation.models else []
        )

    def without_names(self, content: Any) -> Any:
        """JSON of any shape with pseudonyms for the names that runs from before these rules have stored."""
        if not self.once_named or not isinstance(content, str | dict | list | tuple):
            return content
        if isinstance(content, dict):
            return {key: self.without_names(item) for key, item in content.items()}
        if not isinstance(content, str):
            return list(map(self.without_names, content))
        return self._old_names.sub(lambda found: pseudonym(found[0]), content) if self._old_names else content

    @cached_property
    def _old_names(self) -> re.Pattern[str] | None:
        names = [name for name, column in self.once_named.items() if folded(column) not in self.chosen]
        listed = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.compile(rf"(?<!\w)(?:{listed})(?!\w)") if names else None

    def is_condition(self, segment: Segment) -> bool:
        return len(segment) == 1 and segment[0][0] == "name" and segment[0][1] in self.conditions

    def group(self, group: Group) -> Group:
        segment = group.segment
        if not self.is_condition(segment):
            segment = tuple((column, value and self.name(column, value)) for column, value in segment)
        return Group(group.model and self.name(self.model, group.model), segment)

    def definition(self, written: Mapping[str, Any], *, trusting: bool = False) -> dict[str, Any]:
        """A monitor's settings without the values that they spell of hidden columns.

        Unless it is `trusting`, a checked column that nobody has looked at counts as hidden.
        """
        is_open = (lambda name: not self.hides(name)) if trusting else self.opens
        settings = {key: self._setting(key, value, is_open) for key, value in written.items()}
        if isinstance(bins := settings.get("bins"), dict):
            settings["bins"] = {
                name: MASK if isinstance(edges, list) and self.hides(name) else edges for name, edges in bins.items()
            }
        return settings

    def _setting(self, key: str, value: Any, is_open: Callable[[str], bool]) -> Any:
        if isinstance(value, list):
            return [self._setting(key, item, is_open) for item in value]
        if isinstance(value, dict) and key != "expectations":
            return {name: self._setting(name, item, is_open) for name, item in value.items()}
        if isinstance(value, dict):
            flat = value | value["kwargs"] if isinstance(value.get("kwargs"), dict) else value
            named = (str(name) for role in _CHECKED for name in as_list(flat.get(role) or []))
            if all(map(is_open, named)):
                return {name: self._setting(name, item, is_open) for name, item in value.items()}
            return {
                name: item if name in (*_OF_CHECK, *_CHECKED) else MASK
                for name, item in flat.items()
                if name != "kwargs"
            }
        if key.endswith(SQL_KEYS) and isinstance(value, str):
            is_private = looks_personal(value) or any(map(self.hides, re.findall(r"\w+", value)))
            return _LITERAL.sub(MASK, value) if is_private else value
        return value
