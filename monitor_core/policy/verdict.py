"""What a policy says of one thing in one window."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from monitor_core.config.fields import Severity
from monitor_core.summary.groups import Segment

NO_DATA = "no_data"
"""The name of the default policy that breaches when a window, or one model in it, has no rows."""

Anchor = dict[str, Any]
"""What normal looked like when a breach began, as strict JSON with no value of a redacted column. Its incident
keeps it and hands it back, so that later windows can be judged against it while a rolling baseline moves on."""


class Subject(NamedTuple):
    """What an incident is about."""

    policy: str
    model: str | None = None
    segment: Segment = ()
    column: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """A breach if it has a severity, not judged if it was skipped, and otherwise in order."""

    subject: Subject
    metric: str
    severity: Severity | None = None
    value: float | None = None
    """The number that is set against the threshold."""
    threshold: float | None = None
    """The level that was reached, or else the first one that could be."""
    change: str = ""
    """What changed, from what to what, without the subject: "nulls 0.2% to 41%". Plain text, safe to store."""
    skipped: str | None = None
    """Why nothing can be said, such as too few rows. It neither opens nor closes an incident."""
    anchor: Anchor | None = None
    """On a verdict that is in order, it asks for the anchor to be handed back although the breach is over."""
    absorbed: bool = False
    """In order only because the baseline has moved: the data is not back at its anchor."""
    consecutive: int = 1
    """How many breaching windows in a row open an incident."""
