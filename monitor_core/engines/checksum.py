"""The checksum by which a run notices that a period's labels have changed. Both engines give the same one.

It is a sum over the rows of a weight for the label and the prediction, times a weight for the row, so that two rows
which swap labels change it. Warehouses' hash functions differ, so numbers are hashed by Knuth's multiplicative method,
whose floating-point steps give the same bits everywhere.
"""

import zlib

import numpy as np

from monitor_core.arrays import Floats, Integers

MULTIPLIER = 0.6180339887498949
STEPS = 1 << 16
LARGEST = 1e15
"""Past this a number's product has no fraction left, and it hashes to 0, as does one below the inverse."""
DAY_SECONDS = 86_400


def class_weight(label: str | None, prediction: str | None) -> int:
    return zlib.crc32(repr((label, prediction)).encode()) | 1


def hashed(values: Floats) -> Integers:
    """From 0 to STEPS - 1; 0 where missing."""
    sizes = np.abs(values)
    product = np.where((sizes > 1 / LARGEST) & (sizes < LARGEST), values, 0.0)
    product *= MULTIPLIER
    product -= np.floor(product)
    product *= STEPS
    return product.astype(np.int64)


def hashed_label(values: Floats) -> Integers:
    """A regression's label may be tiny, so one below 1 is inverted first."""
    sizes = np.abs(values)
    return hashed(np.divide(np.e, values, out=values.copy(), where=(sizes < 1) & (sizes > 1 / LARGEST)))
