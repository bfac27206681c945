"""Keeps extreme ratings from distorting a least-squares fit; docs/sgd.md describes the method.

An id whose ratings are consistently extreme gets an *offset*, a fixed part of its bias that is subtracted from them.
Any rating that is still extreme is clipped.
"""

import math
from typing import NamedTuple

import numpy as np

from lasgd.data.axes import AXES, USER_AXIS
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import ValueStatistics, compute_statistics, sum_margins
from lasgd.runtime.arrays import Array, Float32Array, Float64Array, Int32Array

# A rating is an outlier beyond this many standard deviations from the mean.
MAX_DEVIATIONS = 6.0
# An id gets an offset only if its mean is this many standard deviations from the median id's.
_MIN_OFFSET_DEVIATIONS = 2.0
# And 2 + 20 / n standard errors: like Student's t, this allows for a variance estimated from few ratings.
_MIN_STANDARD_ERRORS, _SMALL_SAMPLE_ERRORS = 2.0, 20.0
# Below this ratio of the variance within ids to that between them, even a single rating shows an id's mean.
_MAX_PREDICTABLE_RATIO = 0.25
# In standard deviations. The limit keeps the fixed-point sums of squares from overflowing, and sets their resolution.
_MAX_DISTANCE, _VARIANCE_RESOLUTION = 2.0**12, 2.0**-11
# Each step's offsets lower the standard deviation, which exposes more extreme ids.
_MAX_OFFSET_STEPS = 12
# Residuals below this fraction of the largest offset are rounding errors of float32, and must not set the scale.
_OFFSET_RESOLUTION = 2.0**-22
# A reduction of the standard deviation counts if it leaves less than this fraction. The largest few values of a
# heavy tail always hold much of its variance, so there it takes more to show that they are errors.
_SIGNIFICANT_RATIO, _HEAVY_TAIL_RATIO = 0.9, 0.1
# Leaving a fraction of the ratings out of the mean raises the mean squared error by at most that fraction.
_MAX_IGNORED_FRACTION, _MIN_IGNORED_COUNT = 0.001, 3
# If more ratings than that lie this many standard deviations out, no few dominate. This saves a selection.
_MIN_ERROR_DEVIATIONS = 4.0


class Residuals(NamedTuple):
    """The ratings minus their offsets, which are None if no id has one, and statistics that ignore a few outliers."""

    values: Float32Array
    offsets: tuple[Float32Array, Float32Array] | None  # of this process's users, and of all items
    statistics: ValueStatistics


def get_inlier_range(statistics: ValueStatistics) -> tuple[float, float]:
    mean, limit = statistics.mean, MAX_DEVIATIONS * statistics.standard_deviation
    return max(statistics.minimum, mean - limit), min(statistics.maximum, mean + limit)


def compute_residuals(shard: RatingsShard, statistics: ValueStatistics, threads: int) -> Residuals:
    """`statistics` describes the ratings."""
    pattern, values = shard.ratings._pattern, shard.ratings.values
    if get_inlier_range(statistics) == (statistics.minimum, statistics.maximum):
        return Residuals(values, None, statistics)
    residuals = Residuals(values, None, _ignore_rare_outliers(shard, values, statistics, threads))
    offsets = np.zeros(shard.ratings.shape[0], np.float32), np.zeros(shard.ratings.shape[1], np.float32)
    min_deviation = 0.0
    for _ in range(_MAX_OFFSET_STEPS):
        # Only one side changes in a step, because both could explain the same ratings.
        candidates = _estimate_offsets(shard, residuals, threads)
        gains = [(shard.degrees[axis] * np.square(candidates[axis])).sum() for axis in AXES]
        if not gains[axis := int(np.argmax(gains))]:
            break
        deviation = residuals.statistics.standard_deviation
        step = (deviation * candidates[axis]).astype(np.float32)
        min_deviation = max(min_deviation, _OFFSET_RESOLUTION * float(np.abs(step).max()))
        step = shard.select_local_rows(step) if axis == USER_AXIS else step
        offsets[axis][:] += step
        values = values - (step.repeat(pattern.row_degrees) if axis == USER_AXIS else step.take(pattern.columns))
        statistics = _ignore_rare_outliers(shard, values, compute_statistics(shard, threads, values), threads)
        statistics = statistics._replace(standard_deviation=max(statistics.standard_deviation, min_deviation))
        residuals = Residuals(values, offsets, statistics)
        if not min_deviation < statistics.standard_deviation < _SIGNIFICANT_RATIO * deviation:
            break
    return residuals


def separate_offsets(errors: Float64Array, rows: Int32Array, degrees: Int32Array) -> tuple[Float64Array, Float64Array]:
    """For a fold-in, returns each row's offset, and the errors minus the offsets.

    `errors` are standardized ratings minus the other side's biases, and `rows` has the row of each.
    """
    degrees = np.maximum(degrees, 1)
    means, mean_squares = (np.bincount(rows, errors**n, len(degrees)) / degrees for n in (1, 2))
    offsets = _select_offsets(means, mean_squares - means**2, degrees)
    return offsets, errors - offsets[rows]


def _select_offsets(distances: Float64Array, variances: Float64Array, degrees: Array) -> Float64Array:
    """For each id, the `distances` of its mean if that is too large and too consistent to be noise, or else 0.

    `variances` are those of each id's own ratings. The unit is the standard deviation of all ratings.
    """
    # A single outlier moves the mean by one standard error, so it never gives an offset.
    standard_errors = np.sqrt(variances.clip(0) * degrees + 1) / degrees
    min_distances = (_MIN_STANDARD_ERRORS + _SMALL_SAMPLE_ERRORS / degrees) * standard_errors
    return np.where((degrees > 1) & (np.abs(distances) > min_distances.clip(_MIN_OFFSET_DEVIATIONS)), distances, 0)


def _estimate_offsets(shard: RatingsShard, residuals: Residuals, threads: int) -> list[Float64Array]:
    """The further offsets of all users and of all items, in standard deviations."""
    mean, scale = residuals.statistics.mean, residuals.statistics.standard_deviation
    sums, square_sums = (
        sum_margins(shard, residuals.values, mean, scale, _MAX_DISTANCE, threads, squared=squared)
        for squared in (False, True)
    )
    offsets = [np.zeros(len(degrees)) for degrees in shard.degrees]
    for axis in AXES:
        ids = np.flatnonzero(shard.degrees[axis])
        degrees = shard.degrees[axis][ids]
        means = sums.get_sums(axis, ids) / degrees
        variances = _MAX_DISTANCE * square_sums.get_sums(axis, ids) / degrees - means**2
        distances = means - np.median(means)
        within, between = max((degrees * variances).sum(), 0), ((degrees - 1) * distances**2).sum()
        if within < _MAX_PREDICTABLE_RATIO * between:
            # The median, because the noise often grows with an id's mean.
            typical_variance = np.median((variances * degrees)[degrees > 1] / (degrees[degrees > 1] - 1))
            min_distance = _MIN_OFFSET_DEVIATIONS * math.sqrt(max(typical_variance, _VARIANCE_RESOLUTION))
            offsets[axis][ids] = np.where(np.abs(distances) > min_distance, distances, 0)
        else:
            offsets[axis][ids] = _select_offsets(distances, variances, degrees)
    return offsets


def _ignore_rare_outliers(
    shard: RatingsShard, values: Float32Array, statistics: ValueStatistics, threads: int
) -> ValueStatistics:
    """The statistics of `values` with the few that stand apart clipped, if those dominate the variance."""
    count = max(int(_MAX_IGNORED_FRACTION * shard.entry_count), _MIN_IGNORED_COUNT)
    limit = _MIN_ERROR_DEVIATIONS * statistics.standard_deviation
    local_counts = [
        np.count_nonzero(values < statistics.mean - limit),
        np.count_nonzero(values > statistics.mean + limit),
    ]
    if shard.all_reduce(np.array(local_counts)).max() > count:
        return statistics
    tails = np.sort(np.concatenate(shard.all_gather(_select_tails(values, count + 1))))
    # The margin keeps a heavy tail whole.
    minimum, maximum = float(tails[count]), float(tails[-count - 1])
    margin = maximum - minimum
    clipped = compute_statistics(shard, threads, values.clip(minimum - margin, maximum + margin))
    has_heavy_tail = max(maximum - clipped.mean, clipped.mean - minimum) > MAX_DEVIATIONS * clipped.standard_deviation
    max_ratio = _HEAVY_TAIL_RATIO if has_heavy_tail else _SIGNIFICANT_RATIO
    return clipped if 0 < clipped.standard_deviation < max_ratio * statistics.standard_deviation else statistics


def _select_tails(values: Float32Array, count: int) -> Float32Array:
    """The `count` lowest and the `count` highest values."""
    if len(values) <= 2 * count:
        return values
    # Two partitions on one index each are vectorized, unlike one on both.
    partitioned = np.partition(values, count)
    partitioned[count:].partition(-count)
    return np.concatenate((partitioned[:count], partitioned[-count:]))
