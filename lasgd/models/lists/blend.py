"""The named weights of a blend, and the features of users and items that they multiply; see docs/lists.md."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lasgd.runtime.arrays import Array, Float32Array

# The features of an item, in the order of `compute_item_features`.
ITEM_WEIGHTS = ("popularity", "high_popularity", "audience", "medium_trend", "short_trend", "long_trend")
ACTIVITY_WEIGHTS = tuple(f"{name}_by_activity" for name in ITEM_WEIGHTS)
FACTOR_WEIGHTS = ("factors", "leading_factors")
_SUM_NAMES = ("regression", "cosine", "squared_regression", "squared_cosine")
GRAPH_WEIGHTS = (*_SUM_NAMES, *(f"root_{name}" for name in _SUM_NAMES))
# The first features of an item, and those of `compute_user_features`, also scale the factor and the graph term.
SCALING_FEATURE_COUNT = 4
_SCALING_NAMES = (*ITEM_WEIGHTS[:SCALING_FEATURE_COUNT], "activity", "high_activity", "factor_norm")
FACTOR_EXPONENTS = tuple(f"factors_by_{name}" for name in _SCALING_NAMES)
GRAPH_EXPONENTS = tuple(f"neighbors_by_{name}" for name in _SCALING_NAMES)
UNSEEN_WEIGHTS = (
    *ITEM_WEIGHTS,
    *ACTIVITY_WEIGHTS,
    *FACTOR_WEIGHTS,
    *FACTOR_EXPONENTS,
    *GRAPH_WEIGHTS,
    *GRAPH_EXPONENTS,
)
# The features of a seen item, in the order of `compute_repeat_features`.
REPEAT_WEIGHTS = (
    "repeat",
    "repeat_count",
    "repeat_medium",
    "repeat_short",
    "repeat_long",
    "repeat_rate",
    "repeat_by_popularity",
    "repeat_by_activity",
)
SEEN_WEIGHTS = ("seen_gain", *REPEAT_WEIGHTS)
WEIGHT_NAMES = (*UNSEEN_WEIGHTS, *SEEN_WEIGHTS)
MAX_WEIGHT = 1000.0

# Keeps a scale, and so every score, finite for any weights.
_MAX_LOG_SCALE = 15
# An item's audience is shrunk as if it had this many more typical users.
_AUDIENCE_PRIOR_COUNT = 3
# A trend is shrunk toward 0 as if the item had this many more recent events, at its overall rate.
_TREND_PRIOR_COUNT = 1.0
# An item's repeat rate is shrunk as if this many more of its users had repeated at the rate of 1 in 10.
_REPEAT_PRIOR_COUNT, _PRIOR_REPEAT_RATE = 10, 0.1
_MIN_RECENT_COUNT, _MIN_NORM = 0.05, 1e-10


class Blend(NamedTuple):
    """`weights` apply to features that `centers` and `scales` make comparable between data sets."""

    weights: Mapping[str, float]
    centers: Float32Array  # see `compute_centers`
    scales: Float32Array  # the typical size, near the top of a list, of the two factor scores and the four sums
    gram_matrix: Float32Array  # of the item factors, which weights the leading factors

    def select_weights(self, names: tuple[str, ...]) -> Float32Array:
        return np.array([self.weights[name] for name in names], np.float32)

    def compute_user_features(self, totals: Float32Array, factor_norms: Float32Array) -> Float32Array:
        """Returns rows of activities, of their positive parts and of factor norms."""
        activities = np.log1p(totals) - self.centers[0]
        return np.stack((activities, activities.clip(0), np.log((1 + factor_norms / self.centers[1]) / 2)))

    def compute_item_features(self, counts: Float32Array) -> Float32Array:
        """`counts` is `EventSummary.item_counts`. Returns a row for each of `ITEM_WEIGHTS`."""
        features, (totals, activity_sums, *event_counts) = (
            np.zeros((len(ITEM_WEIGHTS), len(counts)), np.float32),
            counts.T,
        )
        features[0] = np.log1p(totals) - self.centers[2]
        features[1] = features[0].clip(0)
        features[2] = (activity_sums - self.centers[3] * totals) / (totals + _AUDIENCE_PRIOR_COUNT)
        for index, fraction in enumerate(self.centers[4:]):
            actual, expected = event_counts[1 + index], fraction * event_counts[0]
            features[3 + index] = np.log((actual + _TREND_PRIOR_COUNT) / (expected + _TREND_PRIOR_COUNT))
        return features


def compute_centers(user_totals: Float32Array, factor_norms: Float32Array, item_counts: Float32Array) -> Float32Array:
    """The typical activity, factor norm, popularity and audience, then each recent count's fraction of all events.

    The typical item is that of a typical event, since such items compete for the top of a list.
    """
    is_active, item_counts = user_totals > 0, item_counts[item_counts[:, 0] > 0].astype(np.float64)
    activity, norm = (values[is_active].mean(dtype=np.float64) for values in (np.log1p(user_totals), factor_norms))
    totals, sums = item_counts[:, 0], item_counts.sum(axis=0)
    centers = activity, max(norm, _MIN_NORM), (totals * np.log1p(totals)).sum() / sums[0], sums[1] / sums[0]
    return np.append(centers, sums[3:] / sums[2:3]).astype(np.float32)


def compute_scales(exponents: Array, features: Array) -> Float32Array:
    """An item's or a user's factor on a term, from its `features` and their part of the term's exponents."""
    scales: Float32Array = np.exp(combine_features(exponents, features).clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE))
    return scales


def combine_features(weights: Array, features: Array | list[Array]) -> Float32Array:
    """The weighted sum of the rows of `features`. Unlike BLAS, it rounds a column the same at any position."""
    total = np.zeros_like(features[0])
    for weight, row in zip(weights, features, strict=True):
        total += weight * row
    return total


def compute_repeat_rates(pair_counts: Float32Array, items: Array, item_count: int) -> Float32Array:
    """The fraction of each item's users who have several events of it."""
    repeat_counts, degrees = (
        np.bincount(items[pair_counts > 1], minlength=item_count),
        np.bincount(items, minlength=item_count),
    )
    rates = (repeat_counts + _REPEAT_PRIOR_COUNT * _PRIOR_REPEAT_RATE) / (degrees + _REPEAT_PRIOR_COUNT)
    return rates.astype(np.float32)


def compute_repeat_features(
    pair_counts: Float32Array, repeat_rates: Float32Array, popularities: Float32Array, activities: Float32Array
) -> list[Array]:
    """An array for each of `REPEAT_WEIGHTS`. `pair_counts` is a result of `Timeline.count_events`."""
    return [
        np.ones_like(activities),
        *np.log(pair_counts + _MIN_RECENT_COUNT),
        np.log(repeat_rates),
        popularities,
        activities,
    ]
