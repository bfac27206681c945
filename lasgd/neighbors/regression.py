"""Regresses each item's column on the columns of its most related items."""

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lasgd.data.pattern import gather_elements
from lasgd.layout.memory import allocate_untouched
from lasgd.neighbors import _cooccurrence
from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.neighbors.entries import sort_entries, transpose_pattern
from lasgd.neighbors.graph import MIN_COSINE, Edges, NeighborGraph
from lasgd.runtime.arrays import Float32Array, Int32Array, compute_offsets
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.limits import check_memory
from lasgd.runtime.options import check_integer, check_positive
from lasgd.solve.solver import MAX_PENALTY

if TYPE_CHECKING:
    from lasgd.neighbors import _regression
else:
    _regression = KernelModule("lasgd.neighbors._regression")

_MAX_NEIGHBORS = 2048
# Few events cannot tell many neighbors apart, and this bounds the edges by the events.
_NEIGHBORS_PER_EVENT = 32
# That number is halved while the edges exceed those of this many items with all their neighbors, and those of one
# such item for every `_EVENTS_PER_FULL_ITEM` events. Otherwise millions of rare items would take most of the time.
_MIN_FULL_ITEM_COUNT, _EVENTS_PER_FULL_ITEM = 1 << 18, 50
# A popular item is a neighbor of most others, mostly with small weights. It keeps as many edges as an item has
# neighbors, and more if histories are short, where they cost less time and matter more.
_SHORT_HISTORY_LENGTH, _MAX_OUT_DEGREE_RATIO = 100, 3
# The systems are filled and solved in batches. Each batch computes Gram rows again, so it grows with the events.
_MIN_BATCH_FLOATS, _BATCH_FLOATS_PER_EVENT = 1 << 25, 4
_BYTES_PER_EDGE, _PADDING = 40, 32


class RegressionOptions(NamedTuple):
    neighbors: int = 100
    regularization: float = 30.0
    degree_regularization: float = 1.0

    def validate(self) -> RegressionOptions:
        """Returns the options as built-in types, or raises an error that names the invalid one."""
        return RegressionOptions(
            check_integer("neighbors", self.neighbors, 1, _MAX_NEIGHBORS),
            check_positive("regularization", self.regularization, or_zero=True),
            check_positive("degree_regularization", self.degree_regularization, or_zero=True),
        )


class NeighborRegression:
    """One system for each of the items `targets`, or for all, in descending order of size.

    `neighbors` has the ranks in each system, `products` their right-hand sides, and `uses` the systems of each rank.
    """

    def __init__(
        self, cooccurrence: Cooccurrence, options: RegressionOptions, targets: Int32Array | None = None
    ) -> None:
        self._cooccurrence, self._options, totals = cooccurrence, options, cooccurrence.totals
        ranks = np.arange(len(totals), dtype=np.int32) if targets is None else cooccurrence.ranks[targets]
        capacities = _choose_capacities(cooccurrence, ranks, options.neighbors)
        description = f"{options.neighbors:,} neighbors for {len(ranks):,} items"
        check_memory(int(capacities.sum()) * _BYTES_PER_EDGE, description, "use fewer neighbors")
        self._scales = np.divide(1, np.sqrt(np.where(totals > 0, totals, 1)), dtype=np.float32)
        selected = cooccurrence.select_neighbors(ranks, capacities, self._scales)
        is_used = selected.ranks >= 0
        sizes = np.diff(compute_offsets(is_used)[selected.offsets])
        # Systems with the same most popular neighbor share many others, so a batch of them needs fewer Gram rows.
        first_ranks = np.minimum.reduceat(
            np.append(selected.ranks, np.int32(-1)).view(np.uint32), selected.offsets[:-1]
        )
        by_size = np.lexsort((first_ranks, -sizes))
        systems = np.empty(len(ranks), np.int32)
        systems[by_size] = np.arange(len(ranks))
        self.neighbors, positions = sort_entries(
            systems.repeat(sizes), selected.ranks[is_used], (len(ranks), len(totals))
        )
        self._targets, self.products = ranks[by_size], gather_elements(selected.products[is_used], positions)
        del selected, is_used, positions
        self.uses, self.use_positions = transpose_pattern(self.neighbors)
        self.triangle_offsets = compute_offsets((sizes * (sizes + 1) // 2)[by_size])
        penalties = options.regularization + options.degree_regularization * totals.astype(np.float64)
        self.penalties = penalties.clip(max=MAX_PENALTY).astype(np.float32)

    def solve(self) -> Float32Array:
        """Returns the coefficient of each entry of `neighbors`."""
        cooccurrence, offsets, weights = self._cooccurrence, self.triangle_offsets, np.zeros_like(self.products)
        if not len(weights):
            return weights
        batch_size = max(_MIN_BATCH_FLOATS, _BATCH_FLOATS_PER_EVENT * len(cooccurrence.values))
        boundaries = np.unique(offsets.searchsorted(np.append(np.arange(0, offsets[-1], batch_size), offsets[-1])))
        triangles = allocate_untouched(int(np.diff(offsets[boundaries]).max()) + _PADDING, np.float32)
        threads = min(cooccurrence.threads, int(offsets[-1]) // 2**14 + 1)
        sums = np.zeros((threads, len(cooccurrence.order) + _PADDING), np.float32)
        scratch_size = _regression.compute_scratch_size(int(self.neighbors.row_degrees[0]))
        scratch = allocate_untouched(threads * scratch_size, np.float32).reshape(threads, -1)
        for first, end in pairwise(boundaries):
            _cooccurrence.fill_systems(cooccurrence, self, first, end, triangles, sums)
            _regression.solve_regressions(self, first, end, triangles, weights, scratch)
        return weights

    def compute_loss(self, weights: Float32Array) -> float:
        """The weighted sum of the squared errors of the solution `weights`, which follows from the normal equations."""
        explained = weights * (self.products + self.penalties[self.neighbors.columns] * weights)
        squared_norms = self._cooccurrence.compute_squared_norms()[self._targets]
        return max(float(squared_norms.sum(dtype=np.float64) - explained.sum(dtype=np.float64)), 0)

    def create_edges(self, weights: Float32Array) -> Edges:
        order, scales = self._cooccurrence.order, self._scales
        targets, sources = self.neighbors.expand_labels(order[self._targets], order)
        cosines = self.products * np.multiply(*self.neighbors.expand_labels(scales[self._targets], scales))
        return Edges(sources, targets, np.abs(weights.clip(0)), cosines.clip(MIN_COSINE))

    def create_graph(self, weights: Float32Array) -> NeighborGraph:
        graph = NeighborGraph.from_edges(self.create_edges(weights), len(self._cooccurrence.order))
        mean_history_length = max(len(self._cooccurrence.values), 1) / max(
            len(self._cooccurrence.by_row.row_degrees), 1
        )
        ratio = min(max(_SHORT_HISTORY_LENGTH / mean_history_length, 1), _MAX_OUT_DEGREE_RATIO)
        return graph.limit_out_degree(int(ratio * self._options.neighbors), self._cooccurrence.threads)


def _choose_capacities(cooccurrence: Cooccurrence, ranks: Int32Array, max_neighbors: int) -> Int32Array:
    """The maximum number of neighbors of each of `ranks`."""
    max_size, count_per_event = min(max_neighbors, len(cooccurrence.order) - 1), _NEIGHBORS_PER_EVENT
    max_edge_count = max_neighbors * max(_MIN_FULL_ITEM_COUNT, len(cooccurrence.values) // _EVENTS_PER_FULL_ITEM)
    degrees = cooccurrence.degrees[ranks].clip(max=max_size)
    while count_per_event > 1 and (count_per_event * degrees).clip(max=max_size).sum() > max_edge_count:
        count_per_event //= 2
    capacities: Int32Array = (count_per_event * degrees).clip(max=max_size)
    return capacities
