"""Chooses the shape of the grid and the stride of a row of factors, independently of the machine."""

import math
from collections.abc import Sequence

import numpy as np

from lasgd.runtime.arrays import Int32Array

MAX_PARTS = 4096
MAX_FACTORS = 16_384
CACHE_LINE_FLOATS = 16
# The maximum number of slots in a part whose ratings use 16-bit labels.
MAX_NARROW_SLOTS = 1 << 16

_MIN_PARTS = 8
_PARTS_FOR_MANY_CORES = 64
# Below about this many ratings, starting a block costs a noticeable fraction of running it.
_TARGET_BLOCK_SIZE = 1024
# A row part of this size stays in cache across all its blocks, which outweighs the overhead of smaller blocks.
_ROW_PART_BYTES = 5 << 18
_MIN_BLOCK_SIZE = 256


def round_up_to_cache_line(float_count: int) -> int:
    return -(-float_count // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS


def compute_row_stride(factor_count: int) -> int:
    """Returns the stride in floats. Short rows are packed into a cache line, and longer ones fill whole lines."""
    if factor_count < CACHE_LINE_FLOATS:
        return max(4, 1 << (factor_count - 1).bit_length())
    return round_up_to_cache_line(factor_count)


def choose_grid(degrees: Sequence[Int32Array], factor_count: int) -> tuple[int, int]:
    """Returns the default numbers of row parts and column parts. `degrees` holds the row and the column degrees."""
    rating_count = int(degrees[1].sum())
    nonempty_row_count, nonempty_column_count = (int(np.count_nonzero(axis_degrees)) for axis_degrees in degrees)
    base_part_count = max(_MIN_PARTS, min(math.isqrt(rating_count // _TARGET_BLOCK_SIZE), _PARTS_FOR_MANY_CORES))
    column_part_count = max(base_part_count, _compute_narrow_part_count(nonempty_column_count))
    cache_part_count = min(
        nonempty_row_count * compute_row_stride(factor_count) * 4 // _ROW_PART_BYTES,
        rating_count // (column_part_count * _MIN_BLOCK_SIZE),
    )
    row_part_count = max(base_part_count, _compute_narrow_part_count(nonempty_row_count), cache_part_count)
    return min(row_part_count, MAX_PARTS), min(column_part_count, MAX_PARTS)


def _compute_narrow_part_count(id_count: int) -> int:
    # Parts are balanced by ratings, so leave a margin for those with more ids than the average.
    return math.ceil(id_count / (0.9 * MAX_NARROW_SLOTS))
