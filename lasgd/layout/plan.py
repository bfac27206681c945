"""Defines `Plan`, the result of laying out ratings."""

from dataclasses import dataclass, replace

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.layout.blocks import Blocks
from lasgd.layout.options import LayoutOptions
from lasgd.layout.placement import Placement
from lasgd.runtime.arrays import Float32Array, Int64Array


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """Ratings in the order of their updates, and the memory location of each row of factors.

    Create one with `Layout.plan` or `SGD.plan`. Pass it as ``fit(ratings, plan=plan)`` to any number of fits with the
    same ratings and the same number of factors. A plan is immutable.

    Attributes
    ----------
    layout : Layout
        The layout that created the plan.
    ratings : Ratings
        The ratings that the plan is for.
    factors : int
        The number of factors that the plan is for.
    seed : int or None
        The seed of the random partition or the shuffled sequence. None if the plan is the same for every seed.
    grid : tuple of (int, int)
        The number of row parts and the number of column parts.
    block_sizes : ndarray of int64, shape `grid`
        The number of ratings in each block.
    """

    layout: LayoutOptions
    ratings: Ratings
    factors: int
    seed: int | None
    _rows: Placement
    _columns: Placement
    _blocks: Blocks

    @property
    def grid(self) -> tuple[int, int]:
        """The shape of the grid.

        Returns
        -------
        tuple of (int, int)
            The number of row parts and the number of column parts.
        """
        return len(self._rows.base_slots), len(self._columns.base_slots)

    @property
    def block_sizes(self) -> Int64Array:
        """The number of ratings in each block.

        Returns
        -------
        ndarray of int64, shape `grid`
            A new array, indexed by row part and column part.
        """
        return np.diff(self._blocks.offsets).reshape(self.grid)

    def _subtract_offsets(self, offsets: tuple[Float32Array, Float32Array]) -> Plan:
        """A copy in which each value is lower by the offsets of its user and its item. `ratings` is unchanged."""
        entries, block_parts = self._blocks.entries.copy(), np.indices(self.grid)
        for placement, field, parts, id_offsets in zip(
            (self._rows, self._columns), ("row", "column"), block_parts, offsets, strict=True
        ):
            slots = placement.base_slots[parts].repeat(self.block_sizes.ravel()) + entries[field]
            entries["value"] -= id_offsets[placement.slot_ids][slots]
        return replace(self, _blocks=replace(self._blocks, entries=entries))

    def __repr__(self) -> str:
        return f"<Plan: {len(self.ratings):,} ratings, {self.grid[0]} x {self.grid[1]} grid, {self.factors} factors>"
