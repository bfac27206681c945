"""Finds the columns of a sparse matrix with the highest shrunk cosine."""

import numpy as np

from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.reliability import compute_reliability_weights


class CooccurrenceSimilarity:
    def __init__(self, cooccurrence: Cooccurrence) -> None:
        self._cooccurrence, norms = cooccurrence, np.sqrt(cooccurrence.compute_squared_norms())
        weights = compute_reliability_weights(cooccurrence.degrees)
        self._scales = np.divide(weights, np.where(norms > 0, norms, 1), dtype=np.float32)

    def search(self, batch: QueryBatch) -> TopK:
        """A list has only the columns that share a row with its query, so it can be short."""
        cooccurrence, results = self._cooccurrence, TopK.allocate(batch)
        targets, width = cooccurrence.ranks[batch.rows], min(batch.k, len(cooccurrence.order))
        _, ranks, products = cooccurrence.select_neighbors(targets, np.full_like(targets, width), self._scales)
        ranks, products = ranks.reshape(-1, width), products.reshape(-1, width)
        scores = (products * self._scales[ranks] * self._scales[targets, None]).clip(max=1)
        indices = np.where(ranks >= 0, cooccurrence.order[ranks], -1)
        order = np.lexsort((indices, -scores))
        results.indices.fill(-1)
        results.indices[:, :width] = np.take_along_axis(indices, order, 1)
        results.scores[:, :width] = np.take_along_axis(scores, order, 1)
        return results
