"""Answers the first few queries in one pass over the candidates each, and builds a `TopKIndex` only if more follow."""

from typing import TYPE_CHECKING

import numpy as np

from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.index import QueryVectors, TopKIndex, create_query_vectors, gather_biases, pad_to_panels
from lasgd.runtime.arrays import Array, Float32Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import choose_thread_count

if TYPE_CHECKING:
    from lasgd.retrieval import _search
else:
    _search = KernelModule("lasgd.retrieval._search")

# Building the index costs about as much as this many passes.
_MAX_STREAMED_QUERY_COUNT = 16
# The index of fewer factor values takes only milliseconds to build.
_MIN_STREAMED_FLOAT_COUNT = 1 << 20


class StreamingIndex:
    """Gives the results of a `TopKIndex` with these arguments. All batches must have the same known candidates."""

    def __init__(
        self,
        factors: Float32Array,
        biases: Float32Array,
        typical_query_norm: float,
        *,
        target_norms: Float32Array | None = None,
    ) -> None:
        self._factors, self._biases, self._target_norms = factors, biases, target_norms
        self._typical_query_norm, self._query_count = typical_query_norm, 0
        self._index: TopKIndex | None = None

    def search(self, vectors: QueryVectors, batch: QueryBatch, biases: Float32Array | None = None) -> TopK:
        """As `TopKIndex.search`."""
        if not len(batch.rows):
            return TopK.allocate(batch)
        if self._index is None:
            candidates = np.flatnonzero(batch.candidate_degrees > 0)
            self._query_count += len(batch.rows)
            if self._query_count <= _MAX_STREAMED_QUERY_COUNT and self._factors.size >= _MIN_STREAMED_FLOAT_COUNT:
                return self._stream(
                    vectors, batch, batch.mask_biases(self._biases if biases is None else biases), candidates
                )
            self._index = TopKIndex(
                self._factors, self._biases, candidates, self._typical_query_norm, target_norms=self._target_norms
            )
        return self._index.search(vectors, batch, biases)

    def search_cold_start(self, batch: QueryBatch, scores: Float32Array) -> TopK:
        """The one list, by the candidates' `scores`, that every unknown row of `batch` gets."""
        zero_vector = create_query_vectors(np.zeros((1, self._factors.shape[1]), np.float32))
        return self.search(zero_vector, batch._replace(rows=np.zeros(1, np.int32), seen=None), scores)

    def _stream(self, vectors: QueryVectors, batch: QueryBatch, biases: Float32Array, candidates: Array) -> TopK:
        def search_chunks(candidates: Array, chunk_count: int) -> tuple[Array, Array]:
            padded, shape = pad_to_panels(candidates.astype(np.int32)), (chunk_count, len(batch.rows), batch.k)
            results = np.empty(shape, np.int32), np.empty(shape, np.float32)
            source = self._factors, self._target_norms, padded, gather_biases(biases, padded, len(candidates))
            _search.stream_top_k(*source, vectors, batch.seen_view, batch.rows, *results)
            return results

        # Each chunk has its own lists, so it must be much longer than they are.
        chunk_count = min(
            choose_thread_count(self._factors.size), len(candidates) // (4 * len(batch.rows) * batch.k) + 1
        )
        indices, scores = search_chunks(candidates, chunk_count)
        # The final scores are rounded again, so merging the lists by them could reorder near ties.
        if chunk_count > 1 and len(top_candidates := np.unique(indices[indices >= 0])):
            indices, scores = search_chunks(top_candidates, 1)
        return TopK(indices[0], scores[0])
