"""Finds neighbors by the cosine between factors, shrunk by the number of ratings behind them."""

import numpy as np

from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.index import create_query_vectors
from lasgd.retrieval.reliability import compute_reliability_weights
from lasgd.retrieval.streaming_index import StreamingIndex
from lasgd.runtime.arrays import Float32Array, Int32Array


class SimilaritySearch:
    """A similarity is a cosine times both rows' reliability weights, or the cosine if `counts` are not known."""

    def __init__(self, factors: Float32Array, counts: Int32Array | None) -> None:
        weights = np.ones(len(factors), np.float32) if counts is None else compute_reliability_weights(counts)
        # The query's own weight changes no order. It makes the similarity symmetric.
        self._vectors = create_query_vectors(factors, cosine_weights=weights)
        self._index = StreamingIndex(factors, np.broadcast_to(np.float32(0), len(factors)), 1.0, target_norms=weights)

    def search(self, batch: QueryBatch) -> TopK:
        return self._index.search(self._vectors, batch)
