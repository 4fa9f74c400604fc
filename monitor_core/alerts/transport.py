"""What every way of sending shares."""

from collections.abc import Sequence
from typing import Literal, Self

from monitor_core.alerts.message import one_line
from monitor_core.secrets import mask

TIMEOUT_SECONDS = 30
"""For each step before a message is handed over."""
ANSWER_SECONDS = 120
"""For the answer to a message that an HTTP server has been given. Giving up sooner would send it twice."""


class SendError(Exception):
    """A message did not arrive, or not for everyone.

    The fault is the `channel`'s, which holds up its later messages, or this `message`'s, or some `recipients`'.
    `refused` has those that it will never reach, if the others have it.
    """

    def __init__(
        self,
        cause: str,
        *,
        transient: bool = False,
        fault: Literal["channel", "message", "recipients"] = "channel",
        retry_after: float | None = None,
        reached: Sequence[str] = (),
        refused: Sequence[str] = (),
    ) -> None:
        super().__init__(one_line(" ".join(mask(cause).split()), 500))
        self.transient = transient
        self.fault = fault
        self.retry_after = retry_after
        self.reached = reached
        self.refused = refused

    @classmethod
    def unanswered(cls, place: str, seconds: float) -> Self:
        """It may well have arrived, so it is not tried again before the next run."""
        return cls(f"{place} took the message, but did not answer within {seconds:g} s")

    @classmethod
    def unreachable(cls, place: str, cause: BaseException | str) -> Self:
        if problem := getattr(cause, "verify_message", None):
            return cls(f"the certificate of {place} is not trusted: {problem.rstrip('.')}")
        return cls(f"cannot talk to {place}: {getattr(cause, 'strerror', None) or cause}", transient=True)
