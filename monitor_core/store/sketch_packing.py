"""A period's sketch as entries of the store: a JSON header, and arrays that Zstandard compresses.

Floats and hashes are 64-bit words, split into planes of bytes as Parquet's BYTE_STREAM_SPLIT does. Counts take the
narrowest type that holds them. Any change here must change `FORMAT`, after which periods are sketched anew.
"""

import struct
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

# How many words and counts follow, and the bytes in a count.
_SIZES = struct.Struct("<QQB")
_ZSTD = pa.Codec("zstd")


def pack_groups(groups: Sequence[Group], rows: Sequence[int]) -> Packed:
    return pack(tuple[Group, int], list(zip(groups, rows, strict=True))), b""


def unpack_groups(header: bytes) -> dict[Group, int]:
    """With their rows."""
    return dict(unpack(tuple[Group, int], header))


def pack_column(column: NumericSketches | CategorySketches) -> Packed:
    if isinstance(column, NumericSketches):
        moments = np.array([one.moments for one in column.groups], float).view(np.int64).T.ravel()
        steps, ranks = _of_quantiles([one.ordered for one in column.groups])
        return b"", _compressed([moments, steps], ranks)
    # Each value's hash is stored once, and a group has its places among them.
    hashes, sorter = column.order, column.order.argsort()
    every, named = _joined([one.hashes for one in column.groups]), np.array(list(column.names), np.int64)
    places, named = (sorter[hashes.searchsorted(some, sorter=sorter)] for some in (every, named))
    totals = np.array([(one.rows, one.present, one.unique, one.limit, len(one.hashes)) for one in column.groups])
    header = pack(tuple[bool, list[str]], [(column.is_hidden, list(column.names.values()))])
    counts = _joined([one.counts for one in column.groups])
    return header, _compressed(
        [totals.ravel(), hashes], [np.diff(places, prepend=0) % max(len(hashes), 1), counts, named]
    )


def unpack_numeric(arrays: bytes) -> NumericSketches:
    (words, steps), ranks = _decompressed(arrays)
    table = words.view(float).reshape(len(Moments._fields), -1).T.tolist()
    moments = (Moments(int(rows), int(present), int(infinite), *others) for rows, present, infinite, *others in table)
    return NumericSketches(list(map(NumericSketch, moments, _to_quantiles(steps, *ranks))))


def unpack_categorical(header: bytes, arrays: bytes) -> CategorySketches:
    ((is_hidden, names),) = unpack(tuple[bool, list[str]], header)
    (totals, hashes), (places, counts, named) = _decompressed(arrays)
    table, every = totals.reshape(-1, 5).tolist(), hashes[places.cumsum(dtype=np.int64) % max(len(hashes), 1)]
    groups = [
        CategorySketch(rows, present, unique, every[own], counts[own].astype(np.int64), limit)
        for (rows, present, unique, limit, _), own in zip(table, _slices([one[-1] for one in table]), strict=True)
    ]
    return CategorySketches(groups, dict(zip(hashes[named].tolist(), names, strict=True)), is_hidden, hashes)


def pack_outcomes(groups: Sequence[OutcomeSketch]) -> Packed:
    """Of the curves only the calibration table merges, and the others are drawn from the distributions."""
    headers = []
    for outcomes, distributions in groups:
        scores = {name: replace(one, roc=[]) for name, one in outcomes.scores.items()}
        headers.append((replace(outcomes.without_curves(), scores=scores, problem=None), list(distributions)))
    steps, ranks = _of_quantiles([one for group in groups for one in group.distributions.values()])
    return pack(tuple[Outcomes, list[str]], headers), _compressed([steps], ranks)


def unpack_outcomes(header: bytes, arrays: bytes) -> list[OutcomeSketch]:
    (steps,), ranks = _decompressed(arrays)
    every = iter(_to_quantiles(steps, *ranks))
    return [
        OutcomeSketch(one, {key: next(every) for key in keys})
        for one, keys in unpack(tuple[Outcomes, list[str]], header)
    ]


def _of_quantiles(every: Sequence[Quantiles]) -> tuple[Words, list[Words]]:
    """The steps between the knots' bits. Then how many knots each has, the rows before each knot, and those at it."""
    values = np.concatenate([np.zeros(0), *(one.values for one in every)])
    below, upto = _joined([one.below for one in every]), _joined([one.upto for one in every])
    between = np.maximum(below - np.append(0, upto)[:-1], 0)
    steps: Words = np.diff(values.view(np.int64), prepend=0).astype(np.int64)
    return steps, [
        np.array([len(one.values) for one in every]),
        between,
        upto - below,
    ]


def _to_quantiles(steps: Words, sizes: NDArray[Any], between: NDArray[Any], ties: NDArray[Any]) -> list[Quantiles]:
    knots, upto = steps.cumsum().view(float), np.add(between, ties, dtype=float).cumsum()
    if len(sizes) > 1:
        upto -= np.repeat(np.append(0, upto)[sizes.cumsum() - sizes], sizes.astype(np.intp))
    below = upto - ties
    return [Quantiles(knots[own], below[own], upto[own]) for own in _slices(sizes.tolist())]


def _joined(arrays: Sequence[NDArray[Any]]) -> Words:
    return np.concatenate([np.zeros(0, np.int64), *arrays], dtype=np.int64, casting="unsafe")


def _slices(sizes: Sequence[int], start: int = 0) -> list[slice]:
    return [slice(first, last) for first, last in pairwise(accumulate(sizes, initial=start))]


def _compressed(words: Sequence[NDArray[Any]], counts: Sequence[NDArray[Any]]) -> bytes:
    """The words begin with the lengths of all the arrays."""
    lengths = np.array([len(words), len(counts), *map(len, words), *map(len, counts)])
    wide, narrow = _joined([lengths, *words]).astype("<i8"), _joined(counts)
    narrow = narrow.astype(np.min_scalar_type(narrow.max(initial=0)).newbyteorder("<"))
    content = wide.view(np.uint8).reshape(-1, 8).T.tobytes() + narrow.tobytes()
    return _SIZES.pack(len(wide), len(narrow), narrow.itemsize) + bytes(_ZSTD.compress(content, asbytes=True))


def _decompressed(content: bytes) -> tuple[list[Words], list[NDArray[Any]]]:
    words, counts, width = _SIZES.unpack_from(content)
    raw = _ZSTD.decompress(content[_SIZES.size :], 8 * words + width * counts)
    wide = np.frombuffer(raw, np.uint8, 8 * words).reshape(8, -1).T.copy().view("<i8").ravel()
    narrow = np.frombuffer(raw, f"<u{width}", counts, 8 * words)
    of_words, of_counts = wide[:2].tolist()
    lengths = wide[2 : 2 + of_words + of_counts].tolist()
    own = _slices(lengths[:of_words], 2 + len(lengths))
    return [wide[one] for one in own], [narrow[one] for one in _slices(lengths[of_words:])]
