"""Proposes the part that each column plays, from its name and a sample of its values."""

from collections.abc import Mapping, Sequence

from monitor_core.privacy.recognition import KEY_WORDS, is_vocabulary
from monitor_core.setup.outputs import find_outputs, is_other_output
from monitor_core.setup.proposal import OTHER_OUTPUTS, Proposal, Roles
from monitor_core.setup.survey import Sampled
from monitor_core.setup.times import best_timestamp, is_time
from monitor_core.tasks.task import TaskName

_CODES = (*KEY_WORDS, "code", "zip", "zipcode", "postcode", "category", "type", "weekday", "dow")
_CALENDAR = ("year", "yr", "quarter", "month", "mnth", "week", "weekofyear", "day", "dayofmonth", "dayofyear")
_MOST_MODELS = 50


def propose(columns: Sequence[Sampled], given: Mapping[str, Sampled], task: TaskName | None) -> Roles:
    """`given` holds the roles that the user has named."""
    proposal = Proposal(columns, given)
    if "timestamp" not in given:
        proposal.take("timestamp", best_timestamp(proposal.free))
    _find_keys(proposal)
    if task != "data":
        find_outputs(proposal, task)
    _sort_features(proposal)
    return proposal.roles


def _find_keys(proposal: Proposal) -> None:
    proposal.pick("version", lambda one: one.is_named("modelversion", "modelver", "version", "modelrevision"))
    proposal.pick("model", lambda one: one.is_named("model", "modelname", "modelid") and one.distinct <= _MOST_MODELS)
    proposal.pick(
        "id",
        lambda one: one.is_named("id", "uuid", "predictionid", "requestid", "inferenceid", "eventid", "rowid"),
        lambda one: one.says(*KEY_WORDS) and one.distinct == len(one.values) > 0,
    )


def _sort_features(proposal: Proposal) -> None:
    """Listing a feature shows its values, so one that is not plainly safe is redacted as well."""
    roles = proposal.roles
    for column in list(proposal.free):
        if reason := _unfit(column, roles):
            proposal.leave_out(column, reason)
            continue
        is_category = column.type in ("text", "boolean") or (column.is_whole and _is_code(column))
        (roles.categorical if is_category else roles.numeric).append(column.name)
        is_open = column.traits.is_open
        if not is_open or (is_category and not is_vocabulary(column.name, set(column.classes), column.distinct)):
            roles.redact.append(column.name)


def _is_code(column: Sampled) -> bool:
    return column.says(*_CODES) or 0 < column.distinct <= 2


def _unfit(column: Sampled, roles: Roles) -> str | None:
    if column.type == "other" or column.all_match(r"[\[{]"):
        return "neither numbers nor text"
    if is_time(column) or column.is_named(*_CALENDAR):
        return "dates, which always move"
    if is_other_output(column, roles):
        return OTHER_OUTPUTS
    is_key = column.says(*KEY_WORDS) and (column.is_unique or column.distinct > 1000)
    if (
        column.type == "text"
        and not is_key
        and (2 * column.distinct > len(column.values) > 0 or column.traits.is_identifier)
    ):
        return "mostly distinct, or personal"
    return "ids" if is_key or column.traits.is_identifier or column.is_named("row") else None
