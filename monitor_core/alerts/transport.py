"""What every way of sending shares."""

from collections.abc import Sequence
from typing import Literal

from monitor_core.alerts.message import one_line
from monitor_core.secrets import mask

TIMEOUT_SECONDS = 15


class SendError(Exception):
    """A message did not arrive, or not for everyone.

    The fault is the `channel`'s, which holds up its later messages, or this `message`'s, or some `recipients`'.
    """

    def __init__(
        self,
        cause: str,
        *,
        transient: bool = False,
        fault: Literal["channel", "message", "recipients"] = "channel",
        retry_after: float | None = None,
        reached: Sequence[str] = (),
    ) -> None:
        super().__init__(one_line(" ".join(mask(cause).split()), 500))
        self.transient = transient
        self.fault = fault
        self.retry_after = retry_after
        self.reached = reached
