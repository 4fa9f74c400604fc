"""What every way of sending shares."""

from collections.abc import Sequence
from typing import Literal, Self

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

    @classmethod
    def unreachable(cls, place: str, cause: BaseException | str) -> Self:
        if problem := getattr(cause, "verify_message", None):
            return cls(f"the certificate of {place} is not trusted: {problem.rstrip('.')}")
        return cls(f"cannot talk to {place}: {getattr(cause, 'strerror', None) or cause}", transient=True)
