"""Assigns each row and each column to a part (Gülcan, chapter 4)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from lasgd.data.shard import RatingsShard
from lasgd.layout import _blocks, _partition
from lasgd.layout.grid import compute_row_stride
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.runtime.seeds import derive_stream_key, draw_permutation

PartitionMethod = Literal["auto", "random", "independent", "rows_first", "columns_first"]

# With this many bundles per part, the loads of the parts differ by well under 1%.
_BUNDLES_PER_PART = 128
# Grouping the rows by their rarest column saves up to one cache miss per row and epoch, but makes planning read the
# ratings at random. It pays if the rows have few ratings, and the columns' factors are long and do not fit in cache.
_MAX_GROUPED_MEAN_DEGREE = 4
_MIN_GROUPED_STRIDE = 64
_MIN_GROUPED_COLUMN_BYTES = 64 << 20


def partition_axes(
    shard: RatingsShard, grid: tuple[int, int], method: PartitionMethod, factor_count: int, seed: int, thread_count: int
) -> list[Int32Array]:
    """Returns the part of each row and the part of each column."""
    if method == "auto" and _should_group_rows(shard, factor_count):
        column_parts = _pack_bundles(shard.degrees[1], grid[1])
        return [_group_by_rarest_column(shard, column_parts, grid, thread_count), column_parts]
    if method not in ("rows_first", "columns_first"):
        return [partition_by_degree(shard.degrees, axis, grid, method, seed) for axis in (0, 1)]
    # BP r->c (Algorithm 6) and BP c->r: the second axis is packed given the parts of the first.
    first_axis = int(method == "columns_first")
    second_axis, pattern = 1 - first_axis, shard.ratings._pattern
    first_parts = partition_by_degree(shard.degrees, first_axis, grid, method, seed)
    if first_axis:
        entry_parts = first_parts.astype(np.uint16)[pattern.columns]
    else:
        entry_parts = _partition.sort_row_parts_by_column(pattern, shard.select_local_rows(first_parts))
    degrees = shard.degrees[second_axis]
    order, block_sizes = _argsort_descending(degrees), np.zeros((grid[first_axis], grid[second_axis]))
    groups = shard.iterate_groups(second_axis, order, entry_parts)
    second_parts = np.empty(len(order), np.int32)
    second_parts[order] = np.concatenate([_partition.pack_by_block_sizes(*group, block_sizes) for group in groups])
    second_parts = _distribute_unrated_ids(second_parts, degrees, grid[second_axis])
    return [second_parts, first_parts] if first_axis else [first_parts, second_parts]


def partition_by_degree(
    degrees: Sequence[Int32Array], axis: int, grid: tuple[int, int], method: PartitionMethod, seed: int
) -> Int32Array:
    """Returns the part of each id on `axis`, independently of the other axis.

    Any `method` other than "auto" and "random" uses BP r+c (Algorithm 5).
    """
    axis_degrees, part_count = degrees[axis], grid[axis]
    if method == "auto":
        return _pack_bundles(axis_degrees, part_count)
    if method == "random":
        assignments = _assign_randomly(axis_degrees, part_count, derive_stream_key(seed, ("rows", "columns")[axis]))
    else:
        assignments = _pack_descending(axis_degrees, part_count)
    return _distribute_unrated_ids(assignments, axis_degrees, part_count)


def _should_group_rows(shard: RatingsShard, factor_count: int) -> bool:
    stride = compute_row_stride(factor_count)
    return (
        stride >= _MIN_GROUPED_STRIDE
        and 4 * stride * int(np.count_nonzero(shard.degrees[1])) >= _MIN_GROUPED_COLUMN_BYTES
        and shard.entry_count <= _MAX_GROUPED_MEAN_DEGREE * int(np.count_nonzero(shard.degrees[0]))
    )


def _group_by_rarest_column(
    shard: RatingsShard, column_parts: Int32Array, grid: tuple[int, int], thread_count: int
) -> Int32Array:
    """Puts the rows with the same rarest column in the same part, so that one block has all those ratings."""
    row_degrees, column_degrees = shard.degrees
    rarest_columns = _partition.find_rarest_columns(shard.ratings._pattern, column_degrees, thread_count)
    # The groups of each column part are spread over all row parts, which balances the blocks.
    column_order = _blocks.group_by_part(column_parts, grid[1])[0]
    row_parts = _partition.assign_groups_cyclically(shard.gather_rows(rarest_columns), row_degrees, column_order, *grid)
    return _distribute_unrated_ids(row_parts, row_degrees, grid[0])


def _assign_randomly(degrees: Int32Array, part_count: int, key: int) -> Int32Array:
    """Splits a random permutation of the ids that have ratings into parts of equal size."""
    assignments = np.zeros(len(degrees), np.int32)
    assignments[degrees > 0] = draw_permutation(int(np.count_nonzero(degrees)), key) % part_count
    return assignments


def _argsort_descending(weights: Array) -> Array:
    return np.argsort(-weights, kind="stable")


def _pack_descending(weights: Array, part_count: int) -> Int32Array:
    order = _argsort_descending(weights)
    assignments = np.empty(len(weights), np.int32)
    assignments[order] = _partition.pack_greedily(weights[order].astype(np.int64), part_count)
    return assignments


def _pack_bundles(degrees: Int32Array, part_count: int) -> Int32Array:
    """Packs ranges of consecutive ids, so that there are few to sort and a part's ratings are read sequentially."""
    offsets, weights = _partition.bundle_ids(degrees, int(degrees.sum()) // (part_count * _BUNDLES_PER_PART))
    return np.repeat(_pack_descending(weights, part_count), np.diff(offsets))


def _distribute_unrated_ids(assignments: Int32Array, degrees: Int32Array, part_count: int) -> Int32Array:
    """Assigns the ids without ratings round-robin. Their weight is 0, so packing would put them all in one part."""
    unrated_ids = np.flatnonzero(degrees == 0)
    assignments[unrated_ids] = np.arange(len(unrated_ids)) % part_count
    return assignments
