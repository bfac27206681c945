"""Standardizes ratings, and derives the penalties that suit the standardized values."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from lasgd.data.axes import AXES
from lasgd.data.statistics import Margins, ValueStatistics, sum_margins
from lasgd.models.factors.predictor import Calibration
from lasgd.runtime.arrays import Float32Array, Int64Array
from lasgd.solve.objective import Objective
from lasgd.solve.outliers import MAX_DEVIATIONS, compute_residuals, get_inlier_range
from lasgd.solve.scaler import TargetScaler
from lasgd.training import _sampling
from lasgd.training.run import TrainingData

# The penalty on a row of degree n is regularization * (n + PRIOR_RATING_COUNT).
PRIOR_RATING_COUNT = 200
_MIN_NOISE_VARIANCE = 0.2
_MIN_SCALE = 1e-30
# The maximum number of ids from which a variance is estimated.
_MAX_SAMPLE_SIZE = 1 << 15
_MIN_VARIANCE, _MAX_VARIANCE = 0.001, 0.9


class TargetUnits(NamedTuple):
    """Converts ratings to the targets of training, and scores back to predictions."""

    scaler: TargetScaler  # applies after the offsets are subtracted
    calibration: Calibration
    bias_offsets: tuple[Float32Array, Float32Array] | None = None  # of this process's users, and of all items

    @classmethod
    def from_raw_ratings(cls, statistics: ValueStatistics) -> Self:
        """For a model without biases, whose targets are the ratings themselves."""
        return cls(TargetScaler(), Calibration(0.0, statistics.mean, statistics.minimum, statistics.maximum))


class Standardization(NamedTuple):
    units: TargetUnits
    residuals: Float32Array  # the ratings minus their offsets
    margins: Margins  # of the standardized residuals
    noise_variance: float  # the variance that the biases do not explain
    bias_variances: tuple[float, float]
    has_outliers: bool

    @property
    def bias_penalties(self) -> tuple[float, float]:
        return self.noise_variance / self.bias_variances[0], self.noise_variance / self.bias_variances[1]


@lru_cache(maxsize=1)  # SGD calls it in every epoch, mostly with the same arguments.
def create_objectives(regularization: float, bias_penalties: tuple[float, float]) -> tuple[Objective, Objective]:
    user_objective, item_objective = (
        Objective(regularization, regularization * PRIOR_RATING_COUNT, penalty) for penalty in bias_penalties
    )
    return user_objective, item_objective


def compute_standardization(data: TrainingData) -> Standardization:
    shard = data.shard
    residuals = compute_residuals(shard, data.statistics, data.threads)
    statistics = residuals.statistics
    mean, scale = statistics.mean, max(statistics.standard_deviation, _MIN_SCALE)
    margins = sum_margins(shard, residuals.values, mean, scale, MAX_DEVIATIONS, data.threads)
    # Centering on the mean of the clipped values spreads what the outliers lose evenly over all predictions.
    center = mean + margins.total / shard.entry_count * scale
    inlier_range = get_inlier_range(statistics)
    users, items = (_estimate_bias_variance(margins, axis, shard.offsets[axis]) for axis in AXES)
    min_noise_variance = min(_MIN_NOISE_VARIANCE, max(1 - users.over_ratings - items.over_ratings, _MIN_VARIANCE))
    calibration = Calibration(mean, mean, data.statistics.minimum, data.statistics.maximum)
    return Standardization(
        TargetUnits(TargetScaler(center, scale, *inlier_range), calibration, residuals.offsets),
        residuals.values,
        margins,
        noise_variance=max(1 - users.over_ids - items.over_ids, min_noise_variance),
        # A few popular ids can hold most of the variance over the ratings, and must not be shrunk like the others.
        bias_variances=(max(users.over_ids, users.over_ratings / 2), max(items.over_ids, items.over_ratings / 2)),
        has_outliers=inlier_range != (statistics.minimum, statistics.maximum),
    )


class _BiasVariance(NamedTuple):
    over_ids: float
    over_ratings: float  # a lower estimate, in which each id is weighted by its degree


def _estimate_bias_variance(margins: Margins, axis: int, offsets: Int64Array) -> _BiasVariance:
    """Solves for v, given that the mean of an id's n standardized ratings has the variance v + (1 - v) / n."""
    sample, hit_counts = _sampling.sample_ids(offsets, _MAX_SAMPLE_SIZE)
    degrees = offsets[sample + 1] - offsets[sample]
    means = margins.get_sums(axis, sample) / degrees
    noise, signal = 1 / degrees, 1 - 1 / degrees
    if not signal.any():
        return _BiasVariance(_MIN_VARIANCE, 0.0)
    variance = 0.1
    for _ in range(5):
        precision = 1 / (noise + variance * signal)
        excess = np.square(means - (precision * means).sum() / precision.sum()) - noise
        weights = precision * precision * signal
        estimate = float((weights * excess).sum() / (weights * signal).sum())
        variance = min(max(estimate, _MIN_VARIANCE), _MAX_VARIANCE)
    return _BiasVariance(variance, float((hit_counts * (means * means - noise)).sum() / hit_counts.sum()))
