"""Chooses the confidence and the penalty for implicit feedback from the data; docs/als.md gives the formulas."""

import math
from dataclasses import replace

import numpy as np

from lasgd.data.axes import AXES
from lasgd.data.ratings import Ratings
from lasgd.runtime.arrays import Float32Array
from lasgd.solve.losses import ConfidenceLoss
from lasgd.solve.objective import Objective

# The sparser the matrix, the more each event must weigh against the pairs without one.
_MEAN_WEIGHT_COEFFICIENT, _SPARSITY_EXPONENT = 0.065, 0.87
# An event is weaker evidence if its user or its item has many.
_USER_EXPONENT, _ITEM_EXPONENT = 0.25, 0.15
# The penalty suppresses the singular values below it, so it follows those of a random matrix of this shape.
_PENALTY_COEFFICIENT, _WEIGHT_EXPONENT, _FACTORS_EXPONENT = 0.58, 0.75, 0.1
_PER_RATING_FRACTION = 0.3
_MEDIAN_SAMPLE_SIZE = 1 << 16


def choose_loss(ratings: Ratings, alpha: float | None, is_logarithmic: bool) -> tuple[ConfidenceLoss, Float32Array]:
    """Returns the loss, and the weight that it gives each entry."""
    pattern, log_unit = ratings._pattern, _estimate_positive_median(ratings.values) if is_logarithmic else None
    if alpha is None:
        loss = ConfidenceLoss(1.0, log_unit, _USER_EXPONENT, _ITEM_EXPONENT)
    else:
        loss = ConfidenceLoss(alpha, log_unit)
    weights = loss.compute_entries(pattern, ratings.values, pattern.row_degrees, pattern.column_degrees)
    if alpha is not None:
        return loss, weights
    sparsity = math.prod(count_nonempty_ids(ratings)) / len(ratings)
    alpha = _MEAN_WEIGHT_COEFFICIENT * sparsity**_SPARSITY_EXPONENT / float(weights.mean(dtype=np.float64))
    weights *= np.float32(alpha)
    return replace(loss, alpha=alpha), weights


def choose_objective(
    ratings: Ratings, loss: ConfidenceLoss, mean_weight: float, factor_count: int, regularization: float | None
) -> Objective:
    if regularization is not None:
        return Objective(0.0, regularization, loss=loss)
    # The square roots of the users' and the items' mean degrees.
    user_root, item_root = (math.sqrt(len(ratings) / count) for count in count_nonempty_ids(ratings))
    typical_degree = user_root * item_root
    penalty = _PENALTY_COEFFICIENT * (1 + mean_weight) ** _WEIGHT_EXPONENT * (user_root + item_root)
    penalty *= (factor_count / 64) ** _FACTORS_EXPONENT
    # The largest singular value is at least twice this bound, so even a tiny set keeps one factor.
    penalty = min(penalty, (1 + mean_weight) * typical_degree / 2)
    return Objective(_PER_RATING_FRACTION * penalty / typical_degree, (1 - _PER_RATING_FRACTION) * penalty, loss=loss)


def count_nonempty_ids(ratings: Ratings) -> list[int]:
    """The numbers of users and of items that have a rating."""
    return [int(np.count_nonzero(ratings._pattern.get_degrees(axis))) for axis in AXES]


def _estimate_positive_median(values: Float32Array) -> float:
    sample = values[:: len(values) // _MEDIAN_SAMPLE_SIZE + 1]
    return float(np.median(sample[sample > 0]) if sample.any() else values.max())
