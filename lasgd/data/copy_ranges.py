"""Copies ranges of rows between arrays, which is much faster than indexing each row when the ranges are long."""

from typing import NamedTuple, Self

import numpy as np

from lasgd.data import _copy_ranges
from lasgd.runtime.arrays import Array, Int64Array
from lasgd.runtime.threads import choose_thread_count


class CopyRanges(NamedTuple):
    """Range `i` copies `lengths[i]` rows from `source_offsets[i]` to `target_offsets[i]`."""

    source_offsets: Int64Array
    target_offsets: Int64Array
    lengths: Int64Array

    @classmethod
    def from_insertions(cls, positions: Array, row_count: int) -> Self:
        """Copies `row_count` rows, leaving a gap of one row before each of the sorted `positions`."""
        boundaries = np.concatenate(([0], positions, [row_count]))
        offsets = boundaries[:-1]
        return cls(offsets, offsets + np.arange(len(offsets)), boundaries[1:] - offsets)

    @classmethod
    def from_indices(cls, indices: Array) -> Self:
        """Copies row `i` to row `indices[i]`."""
        return cls(np.arange(len(indices)), indices.astype(np.int64), np.ones(len(indices), np.int64))

    def copy(self, source: Array, target: Array) -> None:
        if byte_count := target.nbytes:
            source_bytes, target_bytes = source.ravel().view(np.uint8), target.ravel().view(np.uint8)
            row_bytes, threads = byte_count // len(target), choose_thread_count(byte_count // 16)
            _copy_ranges.copy_ranges(source_bytes, target_bytes, *self, row_bytes, threads)
