"""Assigns the rows of one side to slots in descending order of degree.

Rows of similar degree are then adjacent, so they can be solved in one batch; the longest come first, so the
threads finish together; and the most frequently read rows share pages and cache.
"""

import numpy as np

from lasgd.runtime.arrays import Int32Array, Int64Array


class DegreeOrder:
    """A level is the set of rows with one degree. Empty rows come last and belong to no level."""

    def __init__(self, degrees: Int32Array) -> None:
        degree_counts = np.bincount(degrees)
        self.level_degrees: Int64Array = np.flatnonzero(degree_counts[1:])[::-1] + 1
        self.level_sizes: Int64Array = degree_counts[self.level_degrees]
        self.nonempty_row_count = int(self.level_sizes.sum())
        level_count = len(self.level_degrees)
        # NumPy uses a radix sort for keys of up to 16 bits.
        level_by_degree = np.full(len(degree_counts), level_count, np.min_scalar_type(level_count))
        level_by_degree[self.level_degrees] = np.arange(level_count)
        self.slot_ids: Int32Array = np.argsort(level_by_degree[degrees], kind="stable").astype(np.int32)
        self.slots: Int32Array = np.empty_like(self.slot_ids)  # the inverse permutation of `slot_ids`
        self.slots[self.slot_ids] = np.arange(len(degrees), dtype=np.int32)
        self.slot_levels: Int32Array = np.repeat(np.arange(level_count, dtype=np.int32), self.level_sizes)
