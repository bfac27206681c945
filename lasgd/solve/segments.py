"""Splits the longest rows into segments, whose sums threads compute independently."""

import numpy as np

from lasgd.layout.memory import allocate_untouched
from lasgd.runtime.arrays import Int64Array, compute_offsets
from lasgd.solve.rows import SparseRows

_MIN_SEGMENT_SIZE, _MAX_SEGMENT_COUNT = 1 << 13, 1 << 8
# This bounds the memory of the partial sums for very many factors.
_MAX_PARTIAL_FLOATS_PER_ENTRY = 16
# Interleaving the passes of conjugate gradients is faster only for long rows that read each fixed row many times, and
# only if the fixed factors exceed the cache.
_MIN_INTERLEAVED_DEGREE, _MIN_READS_PER_COLUMN, _MAX_CACHED_FLOATS = 1 << 10, 16, 1 << 22
# Larger tasks share more of the cache, and more tasks balance the load.
_TASKS_PER_THREAD = 4


class Segments:
    """The first `row_count` rows, split into segments, and the kernels' memory for each.

    Segment `s` has the entries from `offsets[s]` to `offsets[s + 1]`, and row `r` the segments from `row_offsets[r]` to
    `row_offsets[r + 1]`. They determine the order of summation, so they must not depend on the thread count.
    """

    def __init__(self, rows: SparseRows, row_count: int, max_segment_size: int, partial_size: int) -> None:
        degrees = np.diff(rows.offsets[: row_count + 1])
        counts = -(-degrees // max_segment_size)
        self.row_count, self.row_offsets = row_count, compute_offsets(counts)
        self.rows = np.arange(row_count).repeat(counts)
        indices = np.arange(len(self.rows)) - self.row_offsets[self.rows]
        starts = rows.offsets[self.rows] + degrees[self.rows] * indices // counts[self.rows]
        self.offsets = np.append(starts, rows.offsets[row_count])
        self.partial_sums = allocate_untouched(len(starts) * partial_size, np.float32).reshape(-1, partial_size)
        self.cursors, self.totals = np.empty_like(starts), np.empty(len(starts))
        self.row_losses = np.empty(row_count, np.float32)

    def split_into_tasks(self, threads: int) -> Int64Array:
        """The first segment of each task of conjugate gradients, then the segment count."""
        positions = np.linspace(0, self.offsets[-1], _TASKS_PER_THREAD * threads + 1)
        return np.unique(np.searchsorted(self.offsets, positions))


def create_segments(rows: SparseRows, factor_count: int, partial_size: int, *, can_interleave: bool) -> Segments | None:
    """Returns the segments of the rows that are too long for one thread, or None if there are none.

    With `can_interleave`, they include the rows whose passes of conjugate gradients are faster when interleaved.
    """
    degrees, sizes = rows.order.level_degrees, rows.order.level_sizes
    max_degree = max_segment_size = max(
        _MIN_SEGMENT_SIZE, rows.entry_count // _MAX_SEGMENT_COUNT, partial_size // _MAX_PARTIAL_FLOATS_PER_ENTRY
    )
    if can_interleave and rows.has_sorted_columns and rows.column_count * factor_count > _MAX_CACHED_FLOATS:
        # The second bound keeps the memory of a row's vectors near that of its entries.
        min_degree = max(_MIN_INTERLEAVED_DEGREE, 4 * factor_count)
        if rows.offsets[sizes[degrees > min_degree].sum()] >= _MIN_READS_PER_COLUMN * rows.column_count:
            max_degree = min(min_degree, max_segment_size)
    row_count = int(sizes[degrees > max_degree].sum())
    return Segments(rows, row_count, max_segment_size, partial_size) if row_count else None
