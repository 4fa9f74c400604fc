"""Arrow columns of any type as the two things that get measured: floats, and codes for text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor_core.arrays import Floats, Integers, Mask, keep_where, look_up, take, to_mask, to_numpy, whole
from monitor_core.privacy.recognition import shape_of
from monitor_core.sources.base import NO_VALUE
from monitor_core.sources.value_types import ValueType, plain_type
from monitor_core.summary.classes import class_name

NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"

_EXACT_INTEGERS = 2.0**53


class Numbers(NamedTuple):
    values: Floats
    """NaN where missing."""
    unreadable: Mask | None = None
    """Where there was text that is no number."""
    shape: str = ""
    """What such text looks like, without giving a value away: `9,99`."""


class Categories(NamedTuple):
    codes: list[Integers]
    """For each column that was given. Codes follow the order of the names, and `len(names)` is missing."""
    names: pa.Array


def numbers(column: pa.ChunkedArray) -> Numbers:
    if plain_type(column.type) != "text":
        return Numbers(to_numpy(column.cast(pa.float64(), safe=False), np.nan))
    (codes,), names = categories([(column, "text")])
    text = pc.utf8_trim_whitespace(names)
    readable = to_mask(pc.match_substring_regex(text, NUMBER, ignore_case=True))
    values = np.append(to_numpy(keep_where(text, readable).cast(pa.float64()), np.nan), np.nan)[codes]
    unreadable = np.append(~readable & ~to_mask(pc.match_substring_regex(text, NO_VALUE, ignore_case=True)), False)[
        codes
    ]
    if not unreadable.any():
        return Numbers(values)
    example = text[int(codes[unreadable.argmax()])].as_py()[:20]
    return Numbers(values, unreadable, shape_of(example))


def categories(columns: Sequence[tuple[pa.ChunkedArray, ValueType]]) -> Categories:
    """Several columns coded against one sorted list of texts."""
    encoded = [_encoded(column) for column, _ in columns]
    texts = [_as_text(array.dictionary, values) for array, (_, values) in zip(encoded, columns, strict=True)]
    merged = pa.concat_arrays(texts).dictionary_encode()
    order = to_numpy(pc.array_sort_indices(merged.dictionary))
    missing = len(order)
    rank = np.full(missing + 1, missing, np.int32)
    rank[order] = np.arange(missing)
    final = rank[to_numpy(merged.indices, missing)]
    codes, start = [], 0
    for array, text in zip(encoded, texts, strict=True):
        lookup = np.append(final[start : start + len(text)], np.int32(missing))
        codes.append(look_up(lookup, to_numpy(array.indices.cast(pa.int32()), len(text))))
        start += len(text)
    return Categories(codes, take(merged.dictionary, order))


def class_codes(column: pa.ChunkedArray) -> tuple[Integers, list[str | None]]:
    """Each row's code, and the class that each code means; None where it is missing or no row has it."""
    (codes,), names = categories([(column, "text")])
    used = np.bincount(codes, minlength=len(names)).tolist()
    classes = [class_name(name) if rows else "" for name, rows in zip(names.to_pylist(), used, strict=False)]
    return codes, [*(name or None for name in classes), None]


def repeats(columns: Sequence[pa.Array], *, required: int) -> tuple[int, int]:
    """How many keys occur more than once, and in how many extra rows. A row that lacks a `required` part has no key."""
    first = columns[0]
    if (
        pa.types.is_integer(first.type)
        and not first.null_count
        and (np.diff(to_numpy(first).astype(np.int64)) > 0).all()
    ):
        return 0, 0
    keys, has_key = np.zeros(len(first), np.int64), np.ones(len(first), bool)
    for at, column in enumerate(columns):
        encoded = _encoded(pa.chunked_array([column]))
        if at < required:
            has_key &= ~to_mask(column.is_null(nan_is_null=True))
        earlier = np.unique(keys, return_inverse=True)[1] if at > 1 else keys
        keys = earlier * (len(encoded.dictionary) + 1) + to_numpy(
            encoded.indices.cast(pa.int64()), len(encoded.dictionary)
        )
    ordered = np.sort(keys[has_key])
    extra = ordered[1:][ordered[1:] == ordered[:-1]]
    return len(np.unique(extra)), len(extra)


def _encoded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    return whole(column)


def _as_text(values: pa.Array, declared: ValueType) -> pa.Array:
    """One spelling whatever the type: 7, 7.0 and a decimal 7.00 are all "7". NaN and infinity become null."""
    if declared == "boolean" and pa.types.is_integer(values.type):
        values = values.cast(pa.bool_())
    if not (pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)):
        return values.cast(pa.large_string())
    floats = values.cast(pa.float64())
    plain = to_numpy(floats, np.nan)
    integers = keep_where(floats, (plain == np.floor(plain)) & (np.abs(plain) < _EXACT_INTEGERS)).cast(pa.int64())
    others = keep_where(values if pa.types.is_float32(values.type) else floats, np.isfinite(plain))
    return pc.coalesce(integers.cast(pa.large_string()), others.cast(pa.large_string()))
