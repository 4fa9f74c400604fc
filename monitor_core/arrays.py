"""Between Arrow and NumPy, by their buffers.

Arrow's own converters, and any call that takes a Python scalar, import pandas. That would double a small run's time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: pa.Array | pa.ChunkedArray, missing: float = 0) -> NDArray[Any]:
    """A column of integers or floats, with `missing` for nulls. It may share memory, so never write to it."""
    array = whole(column)
    data = pa.Array.from_buffers(array.type, len(array), [None, array.buffers()[1]], offset=array.offset)
    values: NDArray[Any] = np.from_dlpack(data)
    return np.where(to_mask(array.is_valid()), values, missing) if array.null_count else values


def to_mask(column: pa.Array | pa.ChunkedArray) -> Mask:
    """Where a column is true; a null is not."""
    return to_numpy(column.cast(pa.uint8())).view(np.bool_)


def from_numpy(values: NDArray[Any]) -> pa.Array:
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def take(column: pa.Array | pa.ChunkedArray, positions: Integers) -> pa.Array:
    return pc.take(whole(column), from_numpy(positions))


def look_up(table: NDArray[Any], codes: Integers) -> NDArray[Any]:
    """`table[codes]`, without the 64-bit copy of the codes that NumPy would make first."""
    return to_numpy(pc.take(from_numpy(table), from_numpy(codes), boundscheck=False))


def keep_where(column: pa.Array, mask: Mask) -> pa.Array:
    """The column with nulls where the mask is false."""
    return pc.if_else(from_numpy(mask.view(np.uint8)).cast(pa.bool_()), column, pa.nulls(len(column), column.type))
