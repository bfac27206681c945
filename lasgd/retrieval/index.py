"""An index for exact top-k search by inner product."""

import math
from typing import TYPE_CHECKING

import numpy as np

from lasgd.layout.memory import allocate_untouched
from lasgd.retrieval import _panels
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime.arrays import Array, Float32Array, Float64Array, Int32Array, Int64Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import choose_thread_count

if TYPE_CHECKING:
    from lasgd.retrieval import _search
else:
    _search = KernelModule("lasgd.retrieval._search")

type QueryVectors = _search.QueryVectors

# Within this many consecutive panels, candidates are sorted by norm, which tightens each panel's bound.
_PANELS_PER_NORM_GROUP = 16


def create_query_vectors(
    factors: Float32Array,
    biases: Float32Array | None = None,
    mean: float = 0,
    *,
    cosine_weights: Float32Array | None = None,
) -> QueryVectors:
    return _search.QueryVectors(factors, biases, mean, cosine_weights)


def compute_norms(factors: Float32Array, rows: Int64Array) -> Float64Array:
    norms, threads = np.empty(len(rows)), choose_thread_count(len(rows) * factors.shape[1] // 8)
    _panels.compute_norms(factors, np.ascontiguousarray(rows), norms, threads)
    return norms


def compute_row_norms(factors: Float32Array) -> Float32Array:
    return compute_norms(factors, np.arange(len(factors))).astype(np.float32)


def pad_to_panels(array: Array) -> Array:
    """Repeats the last element of `array` until it fills whole panels."""
    return np.append(array, array[-1].repeat(-len(array) % _search.PANEL_WIDTH))


def gather_biases(biases: Float32Array, padded_candidates: Int32Array, candidate_count: int) -> Float32Array:
    """Returns the bias of each candidate, and minus infinity for the padding, which excludes it."""
    gathered = biases[padded_candidates]
    gathered[candidate_count:] = -np.inf
    return gathered


class TopKIndex:
    """A candidate's score is its bias plus its inner product with the query.

    `target_norms` rescales each nonzero candidate, which gives a weighted cosine. The candidates are sorted by their
    upper bound for a query of `typical_query_norm`, so a search soon has a threshold that prunes most panels.
    """

    def __init__(
        self,
        factors: Float32Array,
        biases: Float32Array,
        candidates: Int64Array,
        typical_query_norm: float,
        *,
        target_norms: Float32Array | None = None,
    ) -> None:
        self._find_top_k, norms = _search.find_top_k, compute_norms(factors, candidates)
        if target_norms is not None:
            norms = np.sign(norms) * target_norms[candidates]
        order = pad_to_panels(_sort_by_bound(biases[candidates] + typical_query_norm * norms, norms))
        self._candidate_count, width = len(candidates), _search.PANEL_WIDTH
        self._candidates = candidates.astype(np.int32)[order]
        shape = len(self._candidates) // width, factors.shape[1], width
        self._factors = allocate_untouched(math.prod(shape), np.float32).reshape(shape)
        threads = choose_thread_count(self._factors.size // 8)
        _panels.fill_panels(factors, target_norms, self._candidates, self._factors, threads)
        # A bound must also hold for scores with rounding errors.
        self._relative_error = (factors.shape[1] + 4) * float(np.finfo(np.float32).eps)
        self._max_norms = norms[order].reshape(-1, width).max(axis=1) * (1 + self._relative_error)
        self._biases, self._panels = biases, self._create_panels(biases)

    def search(self, vectors: QueryVectors, batch: QueryBatch, biases: Float32Array | None = None) -> TopK:
        """`batch.rows` index `vectors`. `biases` replaces the candidates' biases for this search."""
        results = TopK.allocate(batch)
        if not len(batch.rows):
            return results
        panels = self._panels
        if biases is not None or batch.allowed is not None:
            panels = self._create_panels(batch.mask_biases(self._biases if biases is None else biases))
        threads = choose_thread_count(len(batch.rows) * self._factors.size // 16)
        self._find_top_k(panels, vectors, batch.seen_view, batch.rows, *results, threads)
        return results

    def _create_panels(self, biases: Float32Array) -> _search.Panels:
        biases = gather_biases(biases, self._candidates, self._candidate_count).reshape(len(self._factors), -1)
        max_biases = biases.max(axis=1)
        max_biases = max_biases * (1 + self._relative_error * np.sign(max_biases))
        bounds = np.stack((max_biases, self._max_norms), 1, dtype=np.float32)
        return _search.Panels(self._factors, biases, bounds, self._candidates)


def _sort_by_bound(bounds: Array, norms: Array) -> Array:
    by_bound, group_size = np.argsort(-bounds), _search.PANEL_WIDTH * _PANELS_PER_NORM_GROUP
    # The padding sorts last in its group.
    keys = np.append(-norms[by_bound], np.ones(-len(by_bound) % group_size)).reshape(-1, group_size)
    order: Array = np.argsort(keys) + np.arange(0, keys.size, group_size)[:, None]
    return by_bound.take(order.ravel()[: len(by_bound)])
