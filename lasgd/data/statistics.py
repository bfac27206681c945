"""Computes the mean and standard deviation of the ratings, their sums for each id, and a checksum.

Every sum is in fixed-point integers, so no result depends on the number of threads or processes. A *tick* is the
unit in the last place of the fixed-point format.
"""

import math
from typing import NamedTuple

import numpy as np

from lasgd.data import _statistics
from lasgd.data.axes import ITEM_AXIS
from lasgd.data.shard import RatingsShard
from lasgd.runtime.arrays import Array, Float32Array, Float64Array, Int64Array
from lasgd.runtime.threads import choose_thread_count

# The range of the values spans at most 2**40 ticks, so the sum of 2**48 squares fits in 128 bits.
_TICK_BITS = 40
_TICKS_PER_SCALE = 2.0**24
# Fewer ratings often have no overlap by chance.
_MIN_ENTRIES_FOR_OVERLAP = 10


class ValueStatistics(NamedTuple):
    mean: float
    standard_deviation: float
    minimum: float
    maximum: float


class Margins(NamedTuple):
    """The sums of some values over the ratings of each user and of each item, of all processes."""

    ticks: tuple[Int64Array, Int64Array]

    @property
    def total(self) -> float:
        return int(self.ticks[ITEM_AXIS].sum()) / _TICKS_PER_SCALE

    def get_sums(self, axis: int, indices: Array | slice = slice(None)) -> Float64Array:
        return self.ticks[axis][indices] / _TICKS_PER_SCALE


def compute_statistics(shard: RatingsShard, threads: int, values: Float32Array | None = None) -> ValueStatistics:
    """Describes the ratings, or `values` with an element for each of them."""
    values = shard.ratings.values if values is None else values
    extremes = np.array(shard.all_gather((values.min(), values.max())))
    minimum, maximum = float(extremes.min()), float(extremes.max())
    ticks_per_unit = 2.0 ** (_TICK_BITS - math.frexp(maximum - minimum)[1])
    chunk_sums = np.empty((choose_thread_count(len(values), threads), 4), np.uint64)
    _statistics.sum_powers(values, minimum, ticks_per_unit, chunk_sums)
    words = np.concatenate(shard.all_gather(chunk_sums)).astype(object).sum(axis=0)
    tick_sum, square_sum, count = words[0] + (words[1] << 64), words[2] + (words[3] << 64), shard.entry_count
    mean = minimum + tick_sum / count / ticks_per_unit
    deviation = math.sqrt(square_sum * count - tick_sum**2) / count / ticks_per_unit
    return ValueStatistics(mean, deviation, minimum, maximum)


def sum_margins(
    shard: RatingsShard,
    values: Float32Array,
    origin: float,
    scale: float,
    limit: float,
    threads: int,
    *,
    squared: bool = False,
) -> Margins:
    """Sums `(values - origin) / scale`, clipped to the range from `-limit` to `limit`, for each user and each item.

    With `squared`, each term is the square of that, divided by `limit` so that the sums cannot overflow sooner.
    """
    pattern = shard.ratings._pattern
    row_ticks = np.empty(shard.ratings.shape[0], np.int64)
    accumulators = pattern.create_column_accumulators(np.int64, choose_thread_count(len(values), threads))
    ticks_per_unit, max_ticks = _TICKS_PER_SCALE / scale, _TICKS_PER_SCALE * limit
    square_factor = 1 / max_ticks if squared else 0.0
    _statistics.sum_margins(pattern, values, origin, ticks_per_unit, max_ticks, square_factor, row_ticks, accumulators)
    return Margins((shard.gather_rows(row_ticks), shard.all_reduce(accumulators.sum(axis=0))))


def describe_missing_overlap(shard: RatingsShard) -> str | None:
    """Says why the ratings relate no users or no items to each other, or returns None if they do."""
    user_degrees, item_degrees = shard.degrees
    if shard.entry_count < _MIN_ENTRIES_FOR_OVERLAP:
        return None
    if item_degrees.max() == 1:
        return "no two users share an item"
    return "no user has two items" if user_degrees.max() == 1 else None


def compute_checksum(shard: RatingsShard) -> int:
    """Returns a 64-bit checksum of the indices and values of the ratings."""
    ratings, row_keys = shard.ratings, shard.select_local_rows(shard.offsets[0])
    local_sum = _statistics.sum_hashes(
        ratings._pattern, row_keys, ratings.values.view(np.uint32), choose_thread_count(len(ratings))
    )
    return sum(shard.all_gather(local_sum)) % 2**64
