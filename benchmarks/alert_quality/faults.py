"""What is done to one night of one column. Each takes the night's values, the baseline's, and a generator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

BOTH = ("numeric", "categorical")


class Fault(NamedTuple):
    kinds: tuple[str, ...]
    apply: Callable[[pd.Series, pd.Series, np.random.Generator], pd.Series]


def _stick(night: pd.Series, baseline: pd.Series, random: np.random.Generator) -> pd.Series:
    known = baseline.dropna().to_numpy()
    return pd.Series(random.choice(known), night.index, night.dtype) if len(known) else night


def _respell(night: pd.Series, _: pd.Series, __: np.random.Generator) -> pd.Series:
    swapped = night.str.swapcase()
    return swapped.where(swapped != night, night + ".0")


DATA_FAULTS = {
    "nulls": Fault(BOTH, lambda night, _, random: night.mask(random.random(len(night)) < 0.4)),
    "stuck": Fault(BOTH, _stick),
    "unit": Fault(("numeric",), lambda night, _, random: night * 10 if random.random() < 0.5 else night / 10),
    "respelled": Fault(("categorical",), _respell),
}
SHIFTS = {
    f"{size} sd": Fault(("numeric",), lambda night, baseline, _, size=size: night + size * baseline.std())
    for size in (0.5, 1, 2)
}


def scramble(share: float) -> Fault:
    """For the label: the model knows nothing of this share of the rows, while its inputs and outputs are as ever."""

    def apply(night: pd.Series, _: pd.Series, random: np.random.Generator) -> pd.Series:
        chosen = night.index[random.random(len(night)) < share]
        result = night.copy()
        result[chosen] = random.permutation(night[chosen].to_numpy())
        return result

    return Fault(("label",), apply)


LOSSES = {"half": scramble(0.5), "all": scramble(1.0)}
FAULTS = DATA_FAULTS | SHIFTS | LOSSES
