"""The part that each column is to play, while `init` is still deciding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from monitor_core.setup.survey import Sampled
from monitor_core.setup.times import is_time
from monitor_core.tasks.task import TaskName

OTHER_OUTPUTS = "other outputs"


@dataclass
class Roles:
    task: TaskName = "data"
    single: dict[str, Sampled] = field(default_factory=dict)
    """By their keys under `columns`."""
    class_scores: dict[str, str] = field(default_factory=dict)
    positive: str | None = None
    runs_low: bool = False
    threshold: float = 0.5
    unknown: list[str] = field(default_factory=list)
    """The labels that mean that there is none."""
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    redact: list[str] = field(default_factory=list)
    """The features whose values it is not for `init` to show."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Columns by the reason."""


class Proposal:
    def __init__(self, columns: Sequence[Sampled], given: Mapping[str, Sampled]) -> None:
        self.given = given
        self.roles = Roles(single=dict(given))
        self.free = [column for column in columns if column not in given.values()]

    def take(self, role: str, column: Sampled | None) -> None:
        if column:
            self.roles.single[role] = column
            self.free.remove(column)

    def pick(
        self, role: str, *tests: Callable[[Sampled], object], among: Callable[[Sampled], bool] = bool
    ) -> Sampled | None:
        """The plainest-named column that passes the first test that any passes."""
        for test in () if role in self.roles.single else tests:
            if passing := [
                one for one in self.free if one.type != "other" and not is_time(one) and among(one) and test(one)
            ]:
                self.take(role, min(passing, key=lambda one: len(one.words)))
                break
        return self.roles.single.get(role)

    def leave_out(self, column: Sampled, reason: str) -> None:
        self.roles.left_out.setdefault(reason, []).append(column.name)
        self.free.remove(column)

    def release(self, role: str) -> Sampled:
        self.free.append(column := self.roles.single.pop(role))
        return column
