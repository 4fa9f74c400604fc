"""A period's sketch as entries of the store: a JSON header, and compressed arrays.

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

# Zstandard packs tighter, but takes longer to set up than LZ4 takes to unpack a small entry.
_ZSTD, _LZ4, _ZSTD_FROM = pa.Codec("zstd"), pa.Codec("lz4_raw"), 16_384


def pack_groups(groups: Sequence[Group], rows: Sequence[int]) -> Packed:
    return pack(tuple[Group, int], list(zip(groups, rows, strict=True))), b""


def unpack_groups(header: bytes) -> dict[Group, int]:
    """With their rows."""
    return dict(unpack(tuple[Group, int], header))


def pack_column(column: NumericSketches | CategorySketches) -> Packed:
    if isinstance(column, NumericSketches):
        moments = np.array([one.moments for one in column.groups], float).view(np.int64).ravel()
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


def unpack_numeric(periods: Sequence[bytes]) -> list[NumericSketches]:
    """One column of many periods at once, since each alone would be mostly the overhead of NumPy's calls."""
    if not periods:
        return []
    words, counts = zip(*map(_decompressed, periods), strict=True)
    (table, steps), ranks = ([np.concatenate(same) for same in zip(*arrays, strict=True)] for arrays in (words, counts))
    rows = table.view(float).reshape(-1, len(Moments._fields)).tolist()
    moments = (Moments(int(rows), int(present), int(infinite), *others) for rows, present, infinite, *others in rows)
    groups = list(map(NumericSketch, moments, _to_quantiles(steps, *ranks)))
    return [NumericSketches(groups[own]) for own in _slices([len(sizes) for sizes, _, _ in counts])]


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
    sizes = np.array([len(one.values) for one in every], np.int64)
    bits: Words = np.concatenate([np.zeros(0), *(one.values for one in every)]).view(np.int64)
    below, upto = _joined([one.below for one in every]), _joined([one.upto for one in every])
    is_first = np.zeros(len(bits), bool)
    is_first[(sizes.cumsum() - sizes)[sizes > 0]] = True
    steps, between = (now - np.where(is_first, 0, np.roll(before, 1)) for now, before in ((bits, bits), (below, upto)))
    return steps, [sizes, between, upto - below]


def _to_quantiles(steps: Words, sizes: NDArray[Any], between: NDArray[Any], ties: NDArray[Any]) -> list[Quantiles]:
    sizes = sizes.astype(np.int64)
    knots, upto = _running(steps, sizes).view(float), _running(np.add(between, ties, dtype=float), sizes)
    below = upto - ties
    return [Quantiles(knots[own], below[own], upto[own]) for own in _slices(sizes.tolist())]


def _running(steps: NDArray[Any], sizes: Words) -> NDArray[Any]:
    """Cumulative sums that begin anew after each of so many steps."""
    sums = np.zeros(len(steps) + 1, steps.dtype)
    np.cumsum(steps, out=sums[1:])
    sums[1:] -= np.repeat(sums[sizes.cumsum() - sizes], sizes)
    return sums[1:]


def _joined(arrays: Sequence[NDArray[Any]]) -> Words:
    return np.concatenate([np.zeros(0, np.int64), *arrays], dtype=np.int64, casting="unsafe")


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(first, last) for first, last in pairwise(accumulate(sizes, initial=0))]


def _compressed(words: Sequence[NDArray[Any]], counts: Sequence[NDArray[Any]]) -> bytes:
    """It begins with the bytes in a count and the number of arrays of each kind, and then their lengths."""
    wide, narrow = _joined(words).astype("<i8"), _joined(counts)
    narrow = narrow.astype(np.min_scalar_type(narrow.max(initial=0)).newbyteorder("<"))
    content = wide.view(np.uint8).reshape(-1, 8).T.tobytes() + narrow.tobytes()
    lengths = struct.pack(f"<{len(words) + len(counts)}I", *map(len, words), *map(len, counts))
    packed: bytes = (_LZ4 if len(content) < _ZSTD_FROM else _ZSTD).compress(content, asbytes=True)
    return bytes([narrow.itemsize, len(words), len(counts)]) + lengths + packed


def _decompressed(content: bytes) -> tuple[list[Words], list[NDArray[Any]]]:
    width, of_words, of_counts = content[:3]
    lengths = struct.unpack_from(f"<{of_words + of_counts}I", content, 3)
    words, counts = sum(lengths[:of_words]), sum(lengths[of_words:])
    size = 8 * words + width * counts
    raw = (_LZ4 if size < _ZSTD_FROM else _ZSTD).decompress(content[3 + 4 * len(lengths) :], size, asbytes=True)
    wide = np.frombuffer(np.ndarray((words, 8), np.uint8, raw, strides=(1, words)).tobytes(), "<i8")
    narrow = np.frombuffer(raw, f"<u{width}", counts, 8 * words)
    return [wide[one] for one in _slices(lengths[:of_words])], [narrow[one] for one in _slices(lengths[of_words:])]
