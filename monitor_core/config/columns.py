"""What the source's columns are, and how rows are split into segments."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from monitor_core.config.fields import ClassName, Many, Section, folded

MOST_BINS = 1000


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if not 0 < len(edges) < MOST_BINS or any(low >= high for low, high in pairwise(edges)):
        raise ValueError(f"Give from 1 to {MOST_BINS - 1} edges, each above the one before.")
    return edges


BinCount = Annotated[int, Field(ge=2, le=MOST_BINS)]
BinChoice = BinCount | Annotated[tuple[float, ...], AfterValidator(_rising)]


class Columns(Section):
    """The part that each column plays."""

    timestamp: str | None = None
    """When the prediction was made. Only a `data` monitor may leave it out, and is then a snapshot."""
    id: Many[str] = ()
    """The column or columns that identify a row."""
    model: str | None = None
    """Each value is a model of its own."""
    version: str | None = None
    """A new version continues its model's baseline and incidents."""
    prediction: str | None = None
    """The predicted class or number. Classifiers may leave it to `score`."""
    score: str | dict[ClassName, str] | None = None
    """Binary: the positive class's score. Multiclass: a column for each class."""
    label: str | None = None
    """The truth; null until known."""
    numeric: Many[str] | None = None
    """Numeric features. Give neither list, and every other column is a feature, by its type."""
    categorical: Many[str] | None = None
    """Categorical features."""
    exclude: Many[str] = ()
    """Never read."""
    redact: Many[str] = ()
    """Measured, but their values are never stored, shown or sent. Those that the store has are erased."""
    show: Many[str] = ()
    """Their values may be stored, shown and sent, although they look personal or are no small vocabulary."""

    @property
    def score_columns(self) -> list[str]:
        return list(self.score.values()) if isinstance(self.score, dict) else [self.score] if self.score else []

    @property
    def features(self) -> list[str]:
        """Those that are listed."""
        return [*(self.numeric or ()), *(self.categorical or ())]

    @property
    def outputs(self) -> list[str]:
        """The prediction, score and label columns."""
        return [name for name in (self.prediction, *self.score_columns, self.label) if name]

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        parts: dict[str, str] = {}
        named: dict[str, Sequence[str | None]] = {
            "timestamp": [self.timestamp],
            "prediction": [self.prediction],
            "score": self.score_columns,
            "label": [self.label],
            "numeric": self.numeric or (),
            "categorical": self.categorical or (),
            "exclude": self.exclude,
        }
        for part, names in named.items():
            for name in filter(None, names):
                if parts.setdefault(name, part) != part:
                    raise ValueError(f"{name!r} is under both {parts[name]} and {part}. Keep one.")
        for name in set(map(folded, self.show)) & set(map(folded, self.redact)):
            raise ValueError(f"{name!r} is under both show and redact. Keep one.")
        return self


class Segmentation(Section):
    """One way to split the rows: by the values of columns, or by a named condition."""

    columns: Many[str] = ()
    """Each value, or combination of values, is a segment."""
    name: str | None = None
    """The name of the segment that `where` selects."""
    where: str | None = None
    """A SQL condition on the source's columns."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        return {"columns": given} if isinstance(given, str | int | list | tuple) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.name) != bool(self.where):
            raise ValueError("A condition needs both name and where.")
        return self.exactly_one("columns", "where")
