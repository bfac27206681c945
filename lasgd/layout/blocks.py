"""Sorts ratings into the blocks of the grid."""

from dataclasses import dataclass

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.layout import _blocks
from lasgd.layout.grid import MAX_NARROW_SLOTS
from lasgd.layout.memory import allocate_untouched
from lasgd.runtime.arrays import Array, Int32Array, Int64Array, compute_offsets
from lasgd.runtime.numa import plan_first_touch

NARROW_ENTRY = np.dtype([("row", np.uint16), ("column", np.uint16), ("value", np.float32)])
WIDE_ENTRY = np.dtype([("row", np.uint32), ("column", np.uint32), ("value", np.float32)])


@dataclass(frozen=True, eq=False)
class Parts:
    """The rows, or the columns, grouped into parts."""

    assignments: Int32Array  # the part of each id
    sorted_ids: Int32Array  # the ids, sorted by part
    offsets: Int64Array  # the offset of each part in `sorted_ids`
    ranks: Int32Array  # the index of each id within its part

    @classmethod
    def from_assignments(cls, assignments: Int32Array, part_count: int) -> Parts:
        return cls(assignments, *_blocks.group_by_part(assignments, part_count))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def max_size(self) -> int:
        return int(np.diff(self.offsets).max())


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block `(i, j)` is `entries[offsets[b]:offsets[b + 1]]`, where `b` is `i * column_part_count + j`."""

    entries: Array
    offsets: Int64Array
    row_nodes: Int32Array  # the NUMA node that holds each row part's ratings


def sort_into_blocks(ratings: Ratings, rows: Parts, columns: Parts, label_bound: int, thread_count: int) -> Blocks:
    """Returns blocks whose ratings are sorted by row and column, and identify both by their ranks within the parts.

    The dtype of the entries is wide enough for labels below `label_bound`.
    """
    sizes = np.zeros((len(rows), len(columns)), np.int64)
    _blocks.count_block_sizes(ratings._pattern, rows, columns, sizes, thread_count)
    offsets = compute_offsets(sizes)
    entries = allocate_untouched(len(ratings), NARROW_ENTRY if label_bound <= MAX_NARROW_SLOTS else WIDE_ENTRY)
    cursors = offsets[:-1].reshape(sizes.shape).copy()
    first_touch = plan_first_touch(len(rows), thread_count)
    _blocks.fill_blocks(
        ratings._pattern, ratings.values, rows, columns, cursors, entries, first_touch.workers, first_touch.threads
    )
    return Blocks(entries, offsets, first_touch.nodes)
