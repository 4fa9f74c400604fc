"""Columns as small codes, which is all that trees and slices need."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.arrays import Floats, Integers, take
from monitor_core.engines.local.values import categories, numbers
from monitor_core.sources.value_types import plain_type
from monitor_core.summary.columns import QUOTABLE_COUNT, Kind

WIDTH = 64
MISSING = WIDTH - 1
OTHER = WIDTH - 2
"""The code of the categories that are rare, or not among the commonest."""

_STEPS = np.linspace(0, 1, 41)[:-1]

Codes = NDArray[np.uint8]


@dataclass(slots=True)
class Coded:
    """One column. A number's code is that of the first edge that it does not exceed."""

    name: str
    kind: Kind
    codes: Codes
    edges: list[float] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    redacted: bool = False


def coded(name: str, kind: Kind, sides: list[pa.ChunkedArray], *, redacted: bool = False) -> Coded:
    """The sides one after the other. Each has an equal say in the codes, however few rows it has."""
    if kind == "numeric":
        return coded_numbers(name, [numbers(side).values for side in sides], redacted=redacted)
    by_side, names = categories([(side, plain_type(side.type)) for side in sides])
    counts = np.array([np.bincount(codes, minlength=len(names) + 1)[:-1] for codes in by_side])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).max(axis=0)
    common = np.flatnonzero(counts.sum(axis=0) >= QUOTABLE_COUNT)
    kept = common[np.argsort(-shares[common], kind="stable")[:OTHER]]
    lookup = np.full(len(names) + 1, OTHER, np.uint8)
    lookup[kept], lookup[-1] = np.arange(len(kept)), MISSING
    return Coded(name, kind, lookup[np.concatenate(by_side)], [], take(names, kept).to_pylist(), redacted)


def coded_numbers(name: str, sides: list[Floats], *, redacted: bool = False) -> Coded:
    present = [np.sort(side[np.isfinite(side)]) for side in sides]
    steps = _STEPS[:: max(sum(len(side) > 0 for side in present), 1)]
    edges = _rounded([side[np.append(_places(steps, side), -1)] for side in present if len(side)])
    values = np.concatenate(sides)
    codes = np.where(np.isfinite(values), edges.searchsorted(values), MISSING).astype(np.uint8)
    return Coded(name, "numeric", codes, edges.tolist(), [], redacted)


def _places(steps: Floats, values: Floats) -> Integers:
    return (steps * len(values)).astype(int)


def _rounded(points: list[Floats]) -> Floats:
    """Edges that read well: each point but the last, rounded up as coarsely as stays below the next."""
    distinct = np.unique(np.concatenate([np.zeros(0), *points]))
    low, gaps = distinct[:-1], np.diff(distinct)
    with np.errstate(all="ignore"):
        scale = 10.0 ** -np.floor(np.log10(gaps))
        rounded = np.ceil(low * scale - 1e-9) / scale + 0.0
    return np.where((rounded >= low) & (rounded < distinct[1:]), rounded, low)
