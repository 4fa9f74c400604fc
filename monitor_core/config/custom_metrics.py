"""Users' own metrics."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from monitor_core.config.fields import Many, Section, Word
from monitor_core.tasks.task import TaskName

Function = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]


class CustomMetric(Section):
    """An expression over other metrics, or a Python function of the window's rows."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
    """Letters, digits and underscores."""
    expression: Annotated[str, Field(max_length=1000)] | None = None
    """Arithmetic over other metrics, such as `rmse / mae`."""
    function: Function | None = None
    """`module:function`, found beside the monitor file or on the Python path."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the function."""
    description: str | None = None
    full_name: str | None = None
    abbreviation: str | None = None
    aliases: Many[str] = ()
    """Other names that policies and expressions may use."""
    lower_is_better: bool = False
    is_percent: bool = False
    tasks: Many[Word[TaskName]] = ()
    """The tasks that it suits. Default: any."""
    needs_scores: bool = False
    needs_positive_class: bool = False
    hidden: bool = False
    """Measured, but left off the dashboard."""
    enabled: bool = True

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        return self.exactly_one("expression", "function")
