"""A period's sketch as entries of the store: a JSON header, and arrays of 64-bit words.

The words are delta-coded where they rise, split into planes of bytes as Parquet's BYTE_STREAM_SPLIT does, and
compressed by Zstandard. Any change here must change `FORMAT`, after which periods are sketched anew.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.store.packing import pack, unpack
from monitor_core.summary.groups import Group
from monitor_core.summary.moments import Moments
from monitor_core.summary.outcomes import Outcomes
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.sketches import (
    CategorySketch,
    CategorySketches,
    NumericSketch,
    NumericSketches,
    OutcomeSketch,
)

FORMAT = 1

Packed = tuple[bytes, bytes]
"""A header and the arrays."""
Words = NDArray[np.int64]

_SIZE_BYTES = 8
_ZSTD = pa.Codec("zstd")


def pack_groups(groups: Sequence[Group], rows: Sequence[int]) -> Packed:
    return pack(tuple[Group, int], list(zip(groups, rows, strict=True))), b""


def unpack_groups(header: bytes) -> dict[Group, int]:
    """With their rows."""
    return dict(unpack(tuple[Group, int], header))


def pack_column(column: NumericSketches | CategorySketches) -> Packed:
    if isinstance(column, NumericSketches):
        moments = np.array([one.moments for one in column.groups], float).view(np.int64).T.ravel()
        return b"", _compressed([moments, *_of_quantiles([one.ordered for one in column.groups])])
    # Each value's hash is stored once, and a group has its places among them.
    hashes, sorter = column.order, column.order.argsort()
    every, named = _joined([one.hashes for one in column.groups]), np.array(list(column.names), np.int64)
    places, named = (sorter[hashes.searchsorted(some, sorter=sorter)] for some in (every, named))
    totals = np.array([(one.rows, one.present, one.unique, one.limit, len(one.hashes)) for one in column.groups])
    header = pack(tuple[bool, list[str]], [(column.is_hidden, list(column.names.values()))])
    counts = _joined([one.counts for one in column.groups])
    return header, _compressed([totals.ravel(), hashes, _deltas(places), counts, named])


def unpack_numeric(arrays: bytes) -> NumericSketches:
    words, *rest = _decompressed(arrays)
    table = words.view(float).reshape(len(Moments._fields), -1).T.tolist()
    moments = (Moments(int(rows), int(present), int(infinite), *others) for rows, present, infinite, *others in table)
    return NumericSketches(list(map(NumericSketch, moments, _to_quantiles(*rest))))


def unpack_categorical(header: bytes, arrays: bytes) -> CategorySketches:
    ((is_hidden, names),) = unpack(tuple[bool, list[str]], header)
    totals, hashes, places, counts, named = _decompressed(arrays)
    table, every = totals.reshape(-1, 5).tolist(), hashes[places.cumsum()]
    groups = [
        CategorySketch(rows, present, unique, every[own], counts[own], limit)
        for (rows, present, unique, limit, _), own in zip(table, _slices([one[-1] for one in table]), strict=True)
    ]
    return CategorySketches(groups, dict(zip(hashes[named].tolist(), names, strict=True)), is_hidden, hashes)


def pack_outcomes(groups: Sequence[OutcomeSketch]) -> Packed:
    """Of the curves only the calibration table merges, and the others are drawn from the distributions."""
    headers = []
    for outcomes, distributions in groups:
        scores = {name: replace(one, roc=[]) for name, one in outcomes.scores.items()}
        headers.append((replace(outcomes.without_curves(), scores=scores, problem=None), list(distributions)))
    every = [one for group in groups for one in group.distributions.values()]
    return pack(tuple[Outcomes, list[str]], headers), _compressed(_of_quantiles(every))


def unpack_outcomes(header: bytes, arrays: bytes) -> list[OutcomeSketch]:
    every = iter(_to_quantiles(*_decompressed(arrays)))
    return [
        OutcomeSketch(one, {key: next(every) for key in keys})
        for one, keys in unpack(tuple[Outcomes, list[str]], header)
    ]


def _of_quantiles(every: Sequence[Quantiles]) -> list[Words]:
    values = np.concatenate([np.zeros(0), *(one.values for one in every)])
    below, upto = _joined([one.below for one in every]), _joined([one.upto for one in every])
    return [
        np.array([len(one.values) for one in every], np.int64),
        _deltas(values.view(np.int64)),
        _deltas(below),
        upto - below,
    ]


def _to_quantiles(sizes: Words, values: Words, below: Words, ties: Words) -> list[Quantiles]:
    knots, less = values.cumsum().view(float), below.cumsum().astype(float)
    upto = less + ties
    return [Quantiles(knots[own], less[own], upto[own]) for own in _slices(sizes.tolist())]


def _joined(arrays: Sequence[NDArray[Any]]) -> Words:
    return np.concatenate([np.zeros(0, np.int64), *arrays]).astype(np.int64, copy=False)


def _deltas(words: NDArray[Any]) -> Words:
    return np.diff(words, prepend=0)


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _compressed(arrays: Sequence[NDArray[Any]]) -> bytes:
    words = _joined([np.array([len(arrays), *map(len, arrays)]), *(one.astype(np.int64) for one in arrays)])
    planes = words.astype("<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
    return len(planes).to_bytes(_SIZE_BYTES) + bytes(_ZSTD.compress(planes, asbytes=True))


def _decompressed(content: bytes) -> list[Words]:
    planes = _ZSTD.decompress(content[_SIZE_BYTES:], int.from_bytes(content[:_SIZE_BYTES]))
    words = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8").ravel()
    count = words.item(0)
    return [words[count + 1 :][own] for own in _slices(words[1 : count + 1].tolist())]
