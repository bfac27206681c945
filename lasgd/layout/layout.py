"""Defines `Layout`, which runs the passes that convert ratings to a plan."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lasgd.data.ratings import Ratings, check_ratings
from lasgd.data.shard import RatingsShard
from lasgd.layout.blocks import Parts, sort_into_blocks
from lasgd.layout.grid import MAX_FACTORS, choose_grid
from lasgd.layout.options import LayoutOptions
from lasgd.layout.ordering import _permute
from lasgd.layout.ordering.block_order import interleave_updates, order_for_locality
from lasgd.layout.partition import partition_axes
from lasgd.layout.placement import Arrangement, PlacementBuilder
from lasgd.layout.plan import Plan
from lasgd.runtime import options
from lasgd.runtime.arrays import Int32Array
from lasgd.runtime.seeds import derive_stream_key
from lasgd.runtime.threads import choose_thread_count, resolve_thread_count

_SPARSE_DEGREE_THRESHOLD = 16


class GridPartition(NamedTuple):
    """The grid, and the part of each row and of each column."""

    grid: tuple[int, int]
    row_parts: Int32Array
    column_parts: Int32Array


@dataclass(frozen=True, kw_only=True, repr=False)
class Layout(LayoutOptions):
    """Options for how an SGD fit partitions, orders and places its data in memory.

    `grid`, `partition` and `sequence` determine the result of a fit. The other options affect only its speed.
    All options are keyword-only, and are available as read-only attributes.

    Parameters
    ----------
    grid : tuple of (int, int) or None, default None
        The number of row parts and the number of column parts, each from 1 to 4096. The smaller one limits the number
        of threads that a fit uses. None chooses the grid from the ratings and the number of factors.
    partition : {"auto", "random", "independent", "rows_first", "columns_first"}, default "auto"
        How ids are assigned to parts.

        - "auto": as "independent", but on ranges of consecutive ids, which is faster to plan. With large sparse data
          and more than 48 factors, rows are instead grouped by their rarest column, which saves cache misses.
        - "random": a random permutation, split into parts with equal numbers of ids.
        - "independent": on each axis, ids go in descending order of degree to the part with the fewest ratings.
        - "rows_first": rows as in "independent"; each column then minimizes the sum of the squared block sizes.
        - "columns_first": as "rows_first", with the axes swapped.
    sequence : {"by_row", "shuffled"}, default "by_row"
        The base sequence of the updates within a block. It is the same in every epoch.
    order : {"auto", "lasgd", "none"}, default "auto"
        How the base sequence is reordered. Updates that share a row or a column always keep their relative order.

        - "auto": the base sequence, interleaved. On a sparse axis, factors are placed in order of first access.
        - "lasgd": the greedy order that maximizes cache and DRAM locality, interleaved.
        - "none": the base sequence, unchanged.
    contiguous : bool, default True
        Whether the factors of each part are contiguous in memory. If False, they stay in id order, and the third of
        `score_weights` has no effect.
    interleave : bool, default True
        Whether to group each block into rounds of independent updates, which the processor can overlap.
        It has no effect with ``order="none"``.
    cache_bytes : int, default 1048576
        The size of the cache that ``order="lasgd"`` and `simulate_memory` model, from 1 to 2**50.
    dram_row_bytes : int, default 2048
        The size of the DRAM row that ``order="lasgd"`` and `simulate_memory` model, from 1 to 2**20.
    score_weights : tuple of (int, int, int), default (4, 1, 2)
        For ``order="lasgd"``, the scores of a row of factors that is cached, that is in the open DRAM row, and that is
        accessed for the first time. Each is from 0 to 10**6, and 0 disables its term.

    Raises
    ------
    TypeError
        If an option has the wrong type.
    ValueError
        If an option is out of range, or is not one of its choices.
    """

    def plan(self, ratings: Ratings, *, factors: int = 32, seed: int = 0, threads: int | None = None) -> Plan:
        """Lay out `ratings` once, for any number of fits with the same number of factors.

        Parameters
        ----------
        ratings : Ratings
            The training ratings.
        factors : int, default 32
            The number of factors of the fits that will use the plan, from 1 to 16384.
        seed : int, default 0
            The non-negative seed for ``partition="random"`` and ``sequence="shuffled"``.
        threads : int or None, default None
            The number of threads, from 1 to 1024. None uses ``OMP_NUM_THREADS`` if it is set, else the available
            physical cores; small inputs use one thread. The plan does not depend on it.

        Returns
        -------
        Plan
            The plan, to pass as ``SGD.fit(ratings, plan=plan)``.

        Raises
        ------
        TypeError
            If `ratings` is not a `Ratings`, or another argument is not an integer.
        ValueError
            If an argument is out of range, or if ``order="lasgd"`` and a block has more than 10**9 ratings.
        """
        check_ratings("ratings", ratings)
        factors = options.check_integer("factors", factors, 1, MAX_FACTORS)
        seed = options.check_integer("seed", seed, 0)
        threads = choose_thread_count(len(ratings)) if threads is None else resolve_thread_count(threads)
        grid_partition = self._partition_ratings(RatingsShard(ratings), factors, seed, threads)
        return self._build_plan(ratings, grid_partition, factors, seed, threads)

    def _partition_ratings(self, shard: RatingsShard, factors: int, seed: int, threads: int) -> GridPartition:
        grid = self.grid or choose_grid(shard.degrees, factors)
        return GridPartition(grid, *partition_axes(shard, grid, self.partition, factors, seed, threads))

    def _build_plan(
        self,
        ratings: Ratings,
        grid_partition: GridPartition,
        factors: int,
        seed: int,
        threads: int,
        *,
        fixed_column_slots: bool = False,
    ) -> Plan:
        """Runs every pass after partitioning.

        With `fixed_column_slots`, the column slots do not depend on which ratings this process holds.
        """
        pattern, grid = ratings._pattern, grid_partition.grid
        threads = min(threads, *grid)
        row_arrangement = self._choose_arrangement(pattern.row_degrees)
        column_arrangement: Arrangement = (
            "by_part" if fixed_column_slots else self._choose_arrangement(pattern.column_degrees)
        )
        rows = PlacementBuilder(Parts.from_assignments(grid_partition.row_parts, grid[0]), row_arrangement)
        columns = PlacementBuilder(Parts.from_assignments(grid_partition.column_parts, grid[1]), column_arrangement)
        blocks = sort_into_blocks(
            ratings, rows.parts, columns.parts, max(rows.label_bound, columns.label_bound), threads
        )
        if self.sequence == "shuffled":
            _permute.shuffle_blocks(blocks.entries, blocks.offsets, derive_stream_key(seed, "sequence"), threads)
        if self.order == "lasgd":
            order_for_locality(blocks, rows, columns, self._create_score_model(factors), threads)
        if self.order != "none" and self.interleave:
            interleave_updates(blocks, rows, columns, factors, threads)
        placements = rows.build(blocks, False, threads), columns.build(blocks, True, threads)

        is_seeded = self.partition == "random" or self.sequence == "shuffled"
        return Plan(self, ratings, factors, seed if is_seeded else None, *placements, blocks)

    def _choose_arrangement(self, degrees: Int32Array) -> Arrangement:
        if not self.contiguous:
            return "id_order"
        if self.order == "lasgd":
            return "first_seen" if self.score_weights[2] else "by_part"
        # Placing rows in order of first access makes those accesses sequential. That outweighs the cost of the
        # extra pass only if most rows are accessed few times.
        is_sparse = 2 * np.count_nonzero(degrees >= _SPARSE_DEGREE_THRESHOLD) < np.count_nonzero(degrees)
        return "first_seen" if self.order == "auto" and is_sparse else "by_part"
