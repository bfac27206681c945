"""The weighted co-occurrence of the columns of a sparse matrix, which is never stored as a whole."""

from typing import NamedTuple

import numpy as np

from lasgd.data.pattern import SparsityPattern, gather_elements
from lasgd.data.selection import EntrySelection
from lasgd.neighbors import _cooccurrence
from lasgd.neighbors.entries import sort_entries, transpose_pattern
from lasgd.runtime.arrays import Float32Array, Int32Array, Int64Array, compute_offsets, expand_ranges
from lasgd.runtime.threads import choose_thread_count

# Beyond this many pairs, the longest rows are divided into interleaved groups, so the work is linear in the entries.
# The products are then the Gram matrix of the groups, so every regression stays positive definite.
_MIN_PAIR_LIMIT, _PAIRS_PER_ENTRY = 1 << 29, 128
# A row with many entries says less about each of its pairs.
_ROW_WEIGHT_EXPONENT = -0.4


class Neighbors(NamedTuple):
    """Unsorted neighbors, in a range for each target that may end in ranks of -1."""

    offsets: Int64Array
    ranks: Int32Array
    products: Float32Array


class Cooccurrence:
    """Columns are addressed by their rank in descending degree, so the frequent ones share cache lines.

    `order` has the column of each rank, `ranks` is its inverse, and `totals` has the sum of each rank's strengths.
    """

    def __init__(self, pattern: SparsityPattern, strengths: Float32Array, threads: int) -> None:
        if not strengths.all():
            selection = EntrySelection(pattern, strengths > 0)
            pattern, strengths = selection.pattern, selection.filter_array(strengths)
        self.threads, self.order = threads, np.argsort(-pattern.column_degrees, kind="stable").astype(np.int32)
        self.ranks = np.empty_like(self.order)
        self.ranks[self.order] = np.arange(len(self.order))
        self.degrees = pattern.column_degrees[self.order]
        self.totals = np.bincount(pattern.columns, strengths, len(self.order)).astype(np.float32)[self.order]
        degrees = pattern.row_degrees[pattern.row_degrees > 0]
        weights = degrees**_ROW_WEIGHT_EXPONENT
        weights *= len(strengths) / max((weights * degrees).sum(), 1)
        groups, group_count = _assign_groups(degrees)
        self.by_row, positions = sort_entries(groups, self.ranks[pattern.columns], (group_count, len(self.order)))
        self.values = gather_elements(strengths * np.sqrt(weights).astype(np.float32).repeat(degrees), positions)
        self.by_column, self.positions = transpose_pattern(self.by_row)

    def compute_squared_norms(self) -> Float32Array:
        """The product of each rank with itself."""
        return np.bincount(self.by_row.columns, np.square(self.values), len(self.order)).astype(np.float32)

    def select_neighbors(self, targets: Int32Array, capacities: Int32Array, scales: Float32Array) -> Neighbors:
        """For each rank in `targets`, the other ranks with the highest positive products times `scales`."""
        offsets = compute_offsets(capacities)
        neighbors = Neighbors(offsets, np.full(offsets[-1], -1, np.int32), np.zeros(offsets[-1], np.float32))
        # Each entry is multiplied with those of its row.
        threads = choose_thread_count(int(np.square(self.by_row.row_degrees, dtype=np.int64).sum()), self.threads)
        _cooccurrence.select_neighbors(self, targets, scales, *neighbors, min(threads, len(targets) // 4 + 1))
        return neighbors


def _choose_group_size(degrees: Int32Array) -> int:
    """The largest size, in steps of a quarter, that keeps the pairs within the limit."""
    size, max_pair_count = int(degrees.max(initial=1)), max(_MIN_PAIR_LIMIT, _PAIRS_PER_ENTRY * int(degrees.sum()))
    while (degrees * np.ceil(degrees / np.ceil(degrees / size))).sum() > max_pair_count:
        size = size * 3 // 4
    return size


def _assign_groups(degrees: Int32Array) -> tuple[Int32Array, int]:
    """Returns the group of each entry, and the number of groups."""
    group_counts = -(-degrees // _choose_group_size(degrees))
    offsets, long_rows = compute_offsets(group_counts), np.flatnonzero(group_counts > 1)
    groups = offsets[:-1].astype(np.int32).repeat(degrees)
    positions = expand_ranges(compute_offsets(degrees)[long_rows], degrees[long_rows])
    groups[positions] += positions % group_counts[long_rows].repeat(degrees[long_rows])
    return groups, int(offsets[-1])
