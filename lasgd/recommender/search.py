"""Chooses the weights of a blend on held-out training data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lasgd.data.axes import ITEM_AXIS
from lasgd.models.lists import blend as names
from lasgd.models.lists.blend import MAX_WEIGHT, SCALING_FEATURE_COUNT, compute_scales
from lasgd.models.lists.blend_scorer import BlendScorer
from lasgd.recommender.features import compute_component_scores
from lasgd.recommender.holdout import Holdout
from lasgd.recommender.softmax import ScoreFunction, fit_softmax
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime.arrays import BoolArray, Float32Array, Float64Array, Int32Array
from lasgd.runtime.blas import limit_blas_threads

_CANDIDATE_COUNT = 50
# The second round adds the items that the first round's weights promote, so that they are not promoted unchecked.
_ADDED_CANDIDATE_COUNT = 25
# The prior's variance of each weight. Data sets differ more in the overall gain of a component, which can be 0.
_WEIGHT_VARIANCE, _GAIN_VARIANCE = 0.05, 1.0
# `lasgd info` prints the weights in full, so that passing them back gives the same model.
_WEIGHT_DECIMALS = 3


def search_weights(scorer: BlendScorer, pair_counts: Float32Array | None, holdout: Holdout) -> dict[str, float]:
    """`scorer` was fitted to `holdout.train`, whose event counts are `pair_counts`. Its weights are the prior."""
    prior, items = scorer.blend, np.empty((len(holdout.users), 0), np.int32)
    weights = dict(prior.weights)
    for count in (_CANDIDATE_COUNT, _ADDED_CANDIDATE_COUNT):
        items = _merge_candidates(items, _find_candidates(scorer, holdout.users, count).indices)
        labels = holdout.compute_labels(items)
        if not (is_used := labels.any(axis=1)).any():
            break
        compute_scores = create_score_function(scorer, holdout.users[is_used], items[is_used].clip(0))
        weights = _fit_weights(
            compute_scores, labels[is_used], items[is_used] >= 0, names.UNSEEN_WEIGHTS, scorer, prior
        )
        scorer = replace(scorer, blend=scorer.blend._replace(weights=weights))
    if scorer.repeat_rates is None or pair_counts is None:
        return weights
    return _search_repeat_weights(scorer, pair_counts, holdout)


def create_score_function(scorer: BlendScorer, users: Int32Array, items: Int32Array) -> ScoreFunction:
    """The scores of `scorer` for a row of unseen `items` for each of `users`, as a function of `UNSEEN_WEIGHTS`."""
    components = compute_component_scores(scorer.neighbors, scorer.factors, scorer.blend.gram_matrix, users, items)
    components /= scorer.blend.scales[:, None, None]
    item_features, user_features = scorer.item_features.take(items, axis=1), scorer.user_features[:, users, None]
    linear = np.concatenate((item_features, item_features * user_features[0]))
    terms = components[:2], np.concatenate((components[2:], np.sqrt(components[2:])))
    item_features = item_features[:SCALING_FEATURE_COUNT]
    scaling_features = np.concatenate((item_features, user_features.repeat(items.shape[1], axis=2)))
    boundaries = np.cumsum([len(linear), len(terms[0]), len(scaling_features), len(terms[1])])

    def compute_pair_scales(exponents: Float32Array) -> Float32Array:
        item_exponents, user_exponents = np.split(exponents, [SCALING_FEATURE_COUNT])
        return compute_scales(item_exponents, item_features) * compute_scales(user_exponents, user_features)

    def compute_scores(weights: Float32Array) -> tuple[Float32Array, Callable[[], Float32Array]]:
        linear_weights, factor_weights, factor_exponents, graph_weights, graph_exponents = np.split(weights, boundaries)
        factor_scales, graph_sums = compute_pair_scales(factor_exponents), np.tensordot(graph_weights, terms[1], 1)
        graph_scales = compute_pair_scales(graph_exponents) * (graph_sums > 0)
        factor_term, graph_term = np.tensordot(factor_weights, terms[0], 1) * factor_scales, graph_sums * graph_scales

        def compute_jacobian() -> Float32Array:
            factor_derivatives = terms[0] * factor_scales, scaling_features * factor_term
            return np.concatenate((linear, *factor_derivatives, terms[1] * graph_scales, scaling_features * graph_term))

        return np.tensordot(linear_weights, linear, 1) + factor_term + graph_term, compute_jacobian

    return compute_scores


def _search_repeat_weights(scorer: BlendScorer, pair_counts: Float32Array, holdout: Holdout) -> dict[str, float]:
    """Fits the scores of seen items against those of the top unseen ones, which stay as they are."""
    users, histories = holdout.users, scorer.neighbors.histories._replace(repeat_scores=None)
    seen_items = _find_seen_candidates(scorer, users)
    unseen_items, unseen_scores = _find_candidates(scorer, users, _CANDIDATE_COUNT)
    items = np.hstack((seen_items, unseen_items))
    labels, pairs = holdout.compute_labels(items), (users.repeat(seen_items.shape[1]), seen_items.ravel())
    scores = replace(scorer, neighbors=replace(scorer.neighbors, histories=histories)).predict(*pairs)
    counts = pair_counts.take(histories.pattern.locate(*pairs)[0], axis=1, mode="clip")
    features = np.zeros((len(names.SEEN_WEIGHTS), *items.shape), np.float32)
    features[:, :, : seen_items.shape[1]] = np.reshape(
        [scores, *scorer.compute_repeat_features(counts, *pairs)], (-1, *seen_items.shape)
    )
    fixed_scores = np.hstack((np.zeros(seen_items.shape, np.float32), np.where(unseen_items >= 0, unseen_scores, 0)))

    def compute_scores(weights: Float32Array) -> tuple[Float32Array, Callable[[], Float32Array]]:
        return np.tensordot(weights, features, 1) + fixed_scores, features.copy

    return _fit_weights(compute_scores, labels, items >= 0, names.SEEN_WEIGHTS, scorer, scorer.blend)


def _find_seen_candidates(scorer: BlendScorer, users: Int32Array) -> Int32Array:
    """Each user's seen items that are near the top of a list, and -1 in place of the others."""
    batch = QueryBatch(users, 2 * _CANDIDATE_COUNT, scorer.factors.degrees[ITEM_AXIS])
    items, pattern = scorer.find_top_k(batch).indices, scorer.neighbors.histories.pattern
    return np.where(pattern.locate(users.repeat(batch.k), items.ravel())[1].reshape(items.shape), items, -1)


def _fit_weights(
    compute_scores: ScoreFunction,
    labels: Float32Array,
    is_valid: BoolArray,
    weight_names: tuple[str, ...],
    scorer: BlendScorer,
    prior: names.Blend,
) -> dict[str, float]:
    """Returns the weights of `scorer`, with those in `weight_names` fitted."""
    weights = scorer.blend.select_weights(weight_names)
    if labels.any():
        offsets = np.where(is_valid, np.float32(0), np.float32(-np.inf))
        mean = prior.select_weights(weight_names)
        weights = fit_softmax(compute_scores, labels, offsets, weights, mean, _compute_precision(weight_names, mean))
    rounded = weights.astype(np.float64).clip(-MAX_WEIGHT, MAX_WEIGHT).round(_WEIGHT_DECIMALS).tolist()
    return dict(scorer.blend.weights) | dict(zip(weight_names, rounded, strict=True))


def _compute_precision(weight_names: tuple[str, ...], mean: Float32Array) -> Float64Array:
    directions = [mean * np.isin(weight_names, group) for group in (names.FACTOR_WEIGHTS, names.GRAPH_WEIGHTS)]
    directions.append(np.isin(weight_names, "popularity").astype(np.float32))
    covariance = _WEIGHT_VARIANCE * np.eye(len(mean))
    for direction in directions:
        covariance += _GAIN_VARIANCE * np.outer(direction, direction)
    with limit_blas_threads():
        return np.linalg.inv(covariance).astype(np.float64)


def _find_candidates(scorer: BlendScorer, users: Int32Array, count: int) -> TopK:
    seen = SeenItems.from_pattern(scorer.neighbors.histories.pattern)
    return scorer.find_top_k(QueryBatch(users, count, scorer.factors.degrees[ITEM_AXIS], None, seen))


def _merge_candidates(old: Int32Array, new: Int32Array) -> Int32Array:
    """Each row's distinct items, padded with -1."""
    items = np.sort(np.hstack((old, new)), axis=1)
    items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
    return items
