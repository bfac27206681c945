"""The weighted edges from each item to the items that it predicts."""

from typing import NamedTuple

import numpy as np

from lasgd.data.pattern import SparsityPattern, gather_elements
from lasgd.data.selection import EntrySelection
from lasgd.neighbors import _cooccurrence
from lasgd.neighbors.entries import expand_rows, sort_entries
from lasgd.runtime.arrays import BoolArray, Float32Array, Int32Array
from lasgd.runtime.threads import choose_thread_count

# With MIN_STRENGTH, this keeps every term of a sum of cosines above 0, which marks a visited item in the kernel.
MIN_COSINE, MIN_STRENGTH = 1e-12, 1e-6


class Edges(NamedTuple):
    sources: Int32Array
    targets: Int32Array
    weights: Float32Array  # the regression coefficients, clipped at 0
    cosines: Float32Array

    def select(self, mask: BoolArray) -> Edges:
        return Edges(self.sources[mask], self.targets[mask], self.weights[mask], self.cosines[mask])


class NeighborGraph(NamedTuple):
    """A row of `pattern` is a source, and a column is a target."""

    pattern: SparsityPattern
    weights: Float32Array
    cosines: Float32Array

    @classmethod
    def from_edges(cls, edges: Edges, item_count: int) -> NeighborGraph:
        pattern, positions = sort_entries(edges.sources, edges.targets, (item_count, item_count))
        return cls(pattern, gather_elements(edges.weights, positions), gather_elements(edges.cosines, positions))

    def limit_out_degree(self, max_degree: int, threads: int) -> NeighborGraph:
        """Keeps each source's edges with the highest weights, so that a score costs time linear in the history."""
        if (max_size := int(self.pattern.row_degrees.max())) <= max_degree:
            return self
        mask = np.zeros(len(self.weights), np.bool_)
        threads = choose_thread_count(len(mask), threads)
        arguments = self.pattern.row_offsets, self.weights, max_degree, max_size, mask.view(np.uint8), threads
        _cooccurrence.mark_largest(*arguments)
        selection = EntrySelection(self.pattern, mask)
        return NeighborGraph(selection.pattern, *map(selection.filter_array, (self.weights, self.cosines)))

    def replace_targets(
        self, index_map: Int32Array, targets: Int32Array, edges: Edges, item_count: int
    ) -> NeighborGraph:
        """Moves item `i` to `index_map[i]`, and makes `edges` the only ones that end at the new indices `targets`."""
        old = Edges(index_map[expand_rows(self.pattern)], index_map[self.pattern.columns], self.weights, self.cosines)
        kept = old.select(np.isin(old.targets, targets, invert=True))
        return self.from_edges(Edges._make(map(np.concatenate, zip(kept, edges, strict=True))), item_count)
