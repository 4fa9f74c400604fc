"""Words what a check found."""

from dataclasses import replace
from numbers import Real
from typing import Any

from monitor_core.config.expectations import Check
from monitor_core.errors import listing
from monitor_core.policy.phrases import number, percent
from monitor_core.quality.validating import Finding
from monitor_core.summary.checks import CheckResult, CheckStatus, RanOn

TYPE_CHECKS = (
    "expect_column_values_to_be_of_type",
    "expect_column_values_to_be_in_type_list",
    "expect_column_type_to_be",
)
# What these observe is a count, whatever the column holds.
_COUNTING = ("_count_", "_proportion_of_", "unexpected_rows")


def result_of(check: Check, status: CheckStatus, detail: str, rows: int = 0) -> CheckResult:
    column = check.columns[0] if len(check.columns) == 1 else None
    return CheckResult(check.name, check.type, column, status, check.severity, check.blocks, detail, rows)


def worded(check: Check, finding: Finding, rows: int, ran_on: RanOn, *, redacted: bool) -> CheckResult:
    """For a check that ran, on this many rows."""
    rows = rows if finding.rows is None else finding.rows
    observed = finding.observed if isinstance(finding.observed, float) else None
    if redacted and not any(word in check.type for word in _COUNTING):
        observed = None
    status: CheckStatus = "passed" if finding.success else "failed"
    if finding.success and rows == finding.missing:
        status, detail = "no_data", "there are no values to check"
    elif finding.distinct is not None and not finding.success:
        detail = _other_values(finding, rows)
    elif finding.unexpected is not None:
        detail = _unexpected_rows(finding.unexpected, rows, finding.missing)
    elif isinstance(finding.observed, dict) and "quantiles" in finding.observed and not (finding.success or redacted):
        detail = _other_quantiles(check, finding.observed)
    elif observed is not None:
        detail = f"found {number(observed)}"
    elif check.type in TYPE_CHECKS:
        detail = f"the type is {finding.observed}"
    elif check.type.startswith("expect_table_columns_") and not finding.success:
        detail = _other_columns(check, finding.observed)
    else:
        detail = "as expected" if finding.success else "not as expected"
    if status == "failed" and not redacted and (wanted := _wanted(check)):
        detail += f"; expected {wanted}"
    if ran_on == "sample":
        detail += f"; on a sample of {rows:,} rows"
    result = result_of(check, status, detail, rows)
    return replace(result, unexpected=finding.unexpected, observed=observed, ran_on=ran_on)


def _unexpected_rows(unexpected: int, rows: int, missing: int) -> str:
    """As `mostly` counts them: among the rows that have a value, unless the check is of missing ones."""
    counted = "rows that have a value" if missing else "rows"
    return (
        f"{unexpected:,} of {rows - missing:,} {counted} are unexpected ({percent(unexpected / (rows - missing or 1))})"
    )


def _other_values(finding: Finding, rows: int) -> str:
    parts = []
    if distinct := finding.distinct:
        spread = f"{_unexpected_rows(finding.unexpected, rows, finding.missing)}, with " if finding.unexpected else ""
        parts.append(f"{spread}{distinct:,} distinct {'value' if distinct == 1 else 'values'} outside the set")
    if lacking := finding.lacking:
        parts.append(f"{lacking:,} of the set's values {'does' if lacking == 1 else 'do'} not occur")
    return "; ".join(parts) or "not as expected"


def _other_quantiles(check: Check, observed: dict[str, Any]) -> str:
    ranges = check.arguments["quantile_ranges"]["value_ranges"]
    parts = []
    for level, value, (low, high) in zip(observed["quantiles"], observed["values"], ranges, strict=True):
        if value is None or (low is not None and value < low) or (high is not None and value > high):
            wanted = _wanted(replace(check, arguments={"min_value": low, "max_value": high}))
            found = number(float(value)) if isinstance(value, Real) else value
            parts.append(f"at the {level:g} quantile found {found}; expected {wanted}")
    return "; ".join(parts)


def _wanted(check: Check) -> str:
    low, high = check.arguments.get("min_value"), check.arguments.get("max_value")
    above, below = (
        "above" if check.arguments.get("strict_min") else "at least",
        "below" if check.arguments.get("strict_max") else "at most",
    )
    bounds = [f"{word} {level}" for word, level in ((above, low), (below, high)) if level is not None]
    return " and ".join(bounds) or str(check.arguments.get("value", check.arguments.get("type_", "")))


def _other_columns(check: Check, observed: object) -> str:
    wanted = set(map(str, check.arguments.get("column_set") or check.arguments.get("column_list") or ()))
    found = set(map(str, observed)) if isinstance(observed, list) else set()
    parts = {"missing": wanted - found, "not expected": found - wanted}
    return "; ".join(f"{word}: {listing(names)}" for word, names in parts.items() if names) or "the order differs"
