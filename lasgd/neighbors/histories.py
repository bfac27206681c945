"""Each user's items, with the strength of each."""

from typing import NamedTuple

import numpy as np

from lasgd.data.pattern import SparsityPattern, gather_elements
from lasgd.neighbors.entries import expand_rows, sort_entries
from lasgd.runtime.arrays import BoolArray, Float32Array, Int32Array


class Histories(NamedTuple):
    """`pattern` has the model's seen items. A strength is 0, or at least `MIN_STRENGTH`."""

    pattern: SparsityPattern
    strengths: Float32Array
    repeat_scores: Float32Array | None = None  # added to the score of each seen item

    def compute_totals(self, axis: int) -> Float32Array:
        """The sum of the strengths of each user or item."""
        labels = self.pattern.columns if axis else expand_rows(self.pattern)
        return np.bincount(labels, self.strengths, len(self.pattern.get_degrees(axis))).astype(np.float32)

    def merge(
        self,
        cells: tuple[Int32Array, Int32Array],
        is_kept: BoolArray,
        added: Histories,
        added_cells: tuple[Int32Array, Int32Array],
        shape: tuple[int, int],
    ) -> Histories:
        """Moves the kept entries to `cells` and those of `added` to `added_cells`, in a matrix of `shape`."""
        rows, columns = (np.append(old[is_kept], new) for old, new in zip(cells, added_cells, strict=True))
        pattern, positions = sort_entries(rows, columns, shape)

        def merge_values(old: Float32Array, new: Float32Array) -> Float32Array:
            return gather_elements(np.append(old[is_kept], new), positions)

        merged = Histories(pattern, merge_values(self.strengths, added.strengths))
        if self.repeat_scores is None or added.repeat_scores is None:
            return merged
        return merged._replace(repeat_scores=merge_values(self.repeat_scores, added.repeat_scores))
