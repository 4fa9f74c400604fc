"""Words what a check found."""

from dataclasses import replace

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
    elif finding.unexpected is not None:
        detail = f"{finding.unexpected:,} of {rows:,} rows are unexpected ({percent(finding.unexpected / (rows or 1))})"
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
