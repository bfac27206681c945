"""The components' scores for candidate items, and their typical sizes."""

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.models.factors.predictor import Calibration, Predictor
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.lists.item_item_scorer import ItemItemScorer
from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.index import create_query_vectors
from lasgd.retrieval.seen import SeenItems
from lasgd.retrieval.streaming_index import StreamingIndex
from lasgd.runtime.arrays import Float32Array, Int32Array
from lasgd.runtime.blas import limit_blas_threads

_SCALE_USER_COUNT, _SCALE_LIST_LENGTH = 1000, 20
# A smaller mean is rounding noise, which a scale must not magnify.
_MIN_SCALE = 1e-10


def compute_component_scores(
    neighbors: ItemItemScorer, factors: FactorScorer, gram_matrix: Float32Array, users: Int32Array, items: Int32Array
) -> Float32Array:
    """For a row of `items` for each of `users`: the two factor scores and the four sums, along a new first axis."""
    user_factors, rows = factors.users.factors[users], np.arange(len(users), dtype=np.int32).repeat(items.shape[1])
    with limit_blas_threads():
        queries = user_factors, user_factors @ gram_matrix
    biases = np.zeros(len(users), np.float32), factors.items.biases
    predictors = (Predictor(vectors, factors.items.factors, *biases, Calibration()) for vectors in queries)
    factor_scores = [predictor.predict(rows, items.ravel()).reshape(items.shape) for predictor in predictors]
    return np.stack([*factor_scores, *np.moveaxis(neighbors.compute_sums(users, items), 2, 0)])


def estimate_scales(neighbors: ItemItemScorer, factors: FactorScorer, gram_matrix: Float32Array) -> Float32Array:
    """The mean size of each component's score for the items that the factors rank highest."""
    users = np.flatnonzero(factors.degrees[USER_AXIS]).astype(np.int32)
    users, seen = (
        users[:: len(users) // _SCALE_USER_COUNT + 1].copy(),
        SeenItems.from_pattern(neighbors.histories.pattern),
    )
    # The scorer's own search would keep its index, which the blend does not use.
    index = StreamingIndex(factors.items.factors, factors.items.biases, 1)
    batch = QueryBatch(users, _SCALE_LIST_LENGTH, factors.degrees[ITEM_AXIS], None, seen)
    items = index.search(create_query_vectors(factors.users.factors), batch).indices
    scores = compute_component_scores(neighbors, factors, gram_matrix, users, items.clip(0))[:, items >= 0]
    means = np.abs(scores).sum(axis=1, dtype=np.float64) / max(scores.shape[1], 1)
    return np.where(means > _MIN_SCALE, means, 1).astype(np.float32)
