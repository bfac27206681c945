"""Defines the array types that pass between Python and the kernels, and helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]


def make_read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.setflags(write=False)
    return array


def compute_offsets(sizes: Array) -> Int64Array:
    """Returns the start offset of each of the consecutive ranges with these `sizes`, followed by the total size."""
    offsets = np.zeros(sizes.size + 1, np.int64)
    np.add.accumulate(sizes.ravel(), dtype=np.int64, out=offsets[1:])
    return offsets


def expand_ranges(starts: Array, sizes: Array) -> Int64Array:
    """Returns the indices of all the ranges that begin at `starts` and have these `sizes`."""
    offsets = compute_offsets(sizes)
    indices: Int64Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    return indices
