"""Top-k by scoring every candidate, for scorers that have no index of their own."""

from collections.abc import Callable

import numpy as np

from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime.arrays import Float32Array, Int32Array

_MAX_PAIRS_PER_CHUNK = 1 << 20


def search_exhaustively(score_pairs: Callable[[Int32Array, Int32Array], Float32Array], batch: QueryBatch) -> TopK:
    """`score_pairs` takes the row and the candidate of each pair. A tie goes to the lower candidate index."""
    is_candidate = batch.candidate_degrees > 0
    candidates = np.flatnonzero(is_candidate if batch.allowed is None else is_candidate & batch.allowed)
    results, width = TopK.allocate(batch), min(batch.k, len(candidates))
    results.indices.fill(-1)
    chunk_size = _MAX_PAIRS_PER_CHUNK // len(is_candidate) + 1
    for start in range(0, len(batch.rows) if width else 0, chunk_size):
        chunk = slice(start, start + chunk_size)
        rows = batch.rows[chunk]
        columns = np.tile(candidates.astype(np.int32), len(rows))
        pair_rows = rows.repeat(len(candidates))
        scores = np.array(score_pairs(pair_rows, columns), np.float32)
        if batch.seen is not None:
            scores[batch.seen.contains(pair_rows, columns)] = -np.inf
        scores = scores.reshape(len(rows), -1)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :width]
        results.scores[chunk, :width] = top_scores = np.take_along_axis(scores, order, axis=1)
        results.indices[chunk, :width] = np.where(top_scores > -np.inf, candidates[order], -1)
    return results
