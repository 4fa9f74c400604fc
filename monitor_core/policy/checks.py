"""Makes each check a policy, and lets a blocking one hold the others back."""

from collections.abc import Sequence

from monitor_core.config.expectations import policy_of
from monitor_core.policy.verdict import NO_DATA, Subject, Verdict
from monitor_core.summary.checks import CheckResult

# These say that the data is broken, which stays true and worth hearing while a check blocks.
_OF_THE_DATA = (NO_DATA, "schema", "setup", "volume", "nulls", "stuck", "range", "unseen")


def blocker(checks: Sequence[CheckResult]) -> str | None:
    """Why drift and performance are not judged, if a check blocks."""
    failed = (check.name for check in checks if check.blocks and check.status == "failed")
    return f"the check {name!r} failed, and blocks" if (name := next(failed, None)) else None


def with_checks(verdicts: Sequence[Verdict], checks: Sequence[CheckResult]) -> list[Verdict]:
    """The checks' verdicts, and then the policies' own."""
    if reason := blocker(checks):
        verdicts = [
            one if one.subject.policy in _OF_THE_DATA else Verdict(one.subject, one.metric, skipped=reason)
            for one in verdicts
        ]
    return [*map(_verdict, checks), *verdicts]


def _verdict(check: CheckResult) -> Verdict:
    subject = Subject(policy_of(check.name), column=check.column)
    if check.status == "no_data":
        return Verdict(subject, "expectation", skipped=check.detail)
    # A check that is set to block and only informs would silence the monitor unnoticed.
    level = check.severity if check.severity != "info" else "warning" if check.blocks else None
    if check.status == "error":
        return Verdict(subject, "expectation_error", level, change=f"the check could not run: {check.detail}")
    if check.status == "passed":
        return Verdict(subject, "expectation", change=check.detail)
    value = check.observed if check.unexpected is None else float(check.unexpected)
    blocks = "; drift and performance are not judged meanwhile" if check.blocks else ""
    return Verdict(subject, "expectation", level, value, change=f"the check failed: {check.detail}{blocks}")
