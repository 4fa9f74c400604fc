"""A whole monitor, whose settings agree with each other."""

from typing import Self

from pydantic import ValidationInfo, model_validator

from monitor_core.config.consistency import problems
from monitor_core.config.resolved import ResolvedMonitor


class Monitor(ResolvedMonitor):
    """One monitor file."""

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        context = info.context or {}
        found = list(problems(self))
        if self.is_snapshot and self.kind.has_model and not context.get("frames"):
            found.insert(0, "columns.timestamp: Name the column that says when each prediction was made.")
        if found:
            raise ValueError("\n".join(found))
        self._file = context.get("file", self._file)
        self._definition = context.get("definition", self._definition)
        return self
