"""The entries of one side as the solver reads them: sparse rows in slot order, split into tasks of equal cost."""

from typing import Self

import numpy as np

from lasgd.data.pattern import SparsityPattern
from lasgd.layout.memory import allocate_untouched
from lasgd.runtime.arrays import Float32Array, Int32Array, Int64Array, compute_offsets
from lasgd.runtime.threads import choose_thread_count
from lasgd.solve import _rows
from lasgd.solve.order import DegreeOrder

# The kernels read up to this many entries past the last one.
_PADDING = 64
# The number of rows that the widest instruction set solves at once.
_BATCH_SIZE = 16
# The fixed cost of a row, in entries.
_ROW_COST = 16
_MIN_TASK_COST, _MAX_TASK_COUNT = 1 << 12, 1 << 10


class SparseRows:
    """Compressed sparse rows whose `columns` are slots of the other side, and whose `values` are a loss's entries."""

    def __init__(self, order: DegreeOrder, column_count: int, *, has_sorted_columns: bool = False) -> None:
        self.order, self.column_count, self.has_sorted_columns = order, column_count, has_sorted_columns
        self.offsets = compute_offsets(np.repeat(order.level_degrees, order.level_sizes))
        self.entry_count = int(self.offsets[-1])
        self.columns: Int32Array = allocate_untouched(self.entry_count + _PADDING, np.int32)
        self.values: Float32Array = allocate_untouched(self.entry_count + _PADDING, np.float32)
        self.task_boundaries = _split_into_tasks(self.offsets)

    @classmethod
    def from_pattern(
        cls, pattern: SparsityPattern, values: Float32Array, column_slots: Int32Array, threads: int
    ) -> Self:
        rows = cls(DegreeOrder(pattern.row_degrees), len(column_slots))
        _rows.gather_rows(pattern, values, column_slots, rows, choose_thread_count(rows.entry_count, threads))
        return rows

    def transpose(self, column_order: DegreeOrder, threads: int) -> SparseRows:
        """Returns the column-wise copy. `column_order` must be the order that assigned the column slots."""
        transposed = SparseRows(column_order, self.order.nonempty_row_count, has_sorted_columns=True)
        column_count = column_order.nonempty_row_count
        threads = choose_thread_count(self.entry_count, threads)
        chunk_count = max(1, min(threads, self.entry_count // (4 * column_count)))
        boundaries = np.searchsorted(self.offsets, np.arange(chunk_count + 1) * self.entry_count // chunk_count)
        cursors = np.zeros((chunk_count, column_count), np.int64)
        _rows.count_columns(self, boundaries[:-1], cursors[1:])
        cursors[0] = transposed.offsets[:-1]
        _rows.scatter_columns(self, boundaries, cursors.cumsum(axis=0), transposed)
        return transposed


def _split_into_tasks(offsets: Int64Array) -> Int64Array:
    """The first row of each task, then the row count. It ignores the thread count, as the loss is summed by task."""
    costs = offsets + _ROW_COST * np.arange(len(offsets))
    task_cost = max(int(costs[-1]) // _MAX_TASK_COUNT, _MIN_TASK_COST)
    boundaries = np.searchsorted(costs, np.arange(0, costs[-1], task_cost)).clip(max=len(offsets) - 2)
    # Full batches fill the vector lanes, which matters only for short rows.
    is_short = offsets[boundaries + 1] - offsets[boundaries] < _MIN_TASK_COST
    aligned = np.where(is_short, boundaries // _BATCH_SIZE * _BATCH_SIZE, boundaries)
    return np.unique(np.append(aligned, len(offsets) - 1))
