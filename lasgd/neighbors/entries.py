"""Sorts entries that are addressed by index into a sparsity pattern."""

import numpy as np

from lasgd.data.ids.encoding import encode_indices
from lasgd.data.pattern import SparsityPattern, build_pattern
from lasgd.runtime.arrays import Array, Int32Array

_MAX_ENTRY_COUNT = 2**32


def sort_entries(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[SparsityPattern, Array]:
    """Returns the pattern of the distinct cells, and the uint32 input position of each of its entries."""
    if len(rows) > _MAX_ENTRY_COUNT:
        raise ValueError(f"item-item regression takes at most {_MAX_ENTRY_COUNT:,} entries, got {len(rows):,}")
    positions = np.arange(len(rows), dtype=np.uint32)
    if not len(rows):
        return SparsityPattern(np.zeros(shape[0] + 1, np.int64), np.empty(0, np.int32), shape[1]), positions
    return build_pattern(encode_indices(rows, shape[0]), encode_indices(columns, shape[1]), positions)[:2]


def expand_rows(pattern: SparsityPattern) -> Int32Array:
    """The row of each entry."""
    return np.arange(len(pattern.row_degrees), dtype=np.int32).repeat(pattern.row_degrees)


def transpose_pattern(pattern: SparsityPattern) -> tuple[SparsityPattern, Array]:
    """Returns the transpose, and the position in `pattern` of each of its entries."""
    return sort_entries(pattern.columns, expand_rows(pattern), (pattern.column_count, len(pattern.row_degrees)))
