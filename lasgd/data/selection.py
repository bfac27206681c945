"""Selects a subset of the entries of a sparsity pattern."""

import numpy as np

from lasgd.data import _selection
from lasgd.data.pattern import WORD_DTYPES, SparsityPattern
from lasgd.runtime.arrays import Array, BoolArray, Int32Array
from lasgd.runtime.threads import choose_thread_count


class EntrySelection:
    """The entries of `source` that `mask` marks. The attribute `pattern` is their sparsity pattern."""

    def __init__(self, source: SparsityPattern, mask: BoolArray) -> None:
        self._mask, row_offsets = mask.view(np.uint8), np.empty(len(source.row_offsets), np.int64)
        self._boundaries = _selection.compute_row_offsets(
            self._mask, source.row_offsets, row_offsets, choose_thread_count(len(mask))
        )
        self._selected_count = row_offsets.item(-1)
        self.pattern = SparsityPattern(row_offsets, self.filter_array(source.columns), source.column_count)

    def filter_array(self, array: Array) -> Array:
        """Returns the selected elements of a contiguous `array` that has one element per source entry."""
        if (word_dtype := WORD_DTYPES.get(array.itemsize)) is None:
            return array.compress(self._mask)
        selected = np.empty(self._selected_count, array.dtype)
        _selection.copy_selected(self._mask, self._boundaries, array.view(word_dtype), selected.view(word_dtype))
        return selected


def count_entries(source: SparsityPattern, mask: BoolArray) -> tuple[Int32Array, Int32Array]:
    """Returns the number of entries that `mask` marks in each row, and in each column."""
    pattern = EntrySelection(source, mask).pattern
    return pattern.row_degrees, pattern.column_degrees
