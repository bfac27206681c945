"""Converts the values of events or ratings to strengths of interest."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings, check_ratings
from lasgd.data.tables.ratings_table import get_value_name
from lasgd.runtime.arrays import Float32Array

ValueType = Literal["auto", "ratings", "counts"]

MAX_STRENGTH = 2.0
# A low rating is still an item that the user chose.
_WEAKEST_STRENGTH = 0.1
_SAMPLE_SIZE = 1 << 16
# The upper tail of counts is at least this many times as long as their lower tail.
_MIN_COUNT_TAIL_RATIO = 3


@dataclass(frozen=True)
class ValueScale:
    """A value from `typical` up has a strength of 1, or more if it is a count. Counts have no `lowest_rating`."""

    typical: float
    lowest_rating: float | None

    @classmethod
    def from_ratings(cls, ratings: Ratings, value_type: ValueType) -> Self:
        sample = ratings.values[:: len(ratings) // _SAMPLE_SIZE + 1].astype(np.float64)
        if value_type == "ratings" or (value_type == "auto" and has_rating_values(ratings)):
            low, high = np.quantile(sample, (0.01, 0.99))
            return cls(float(sample.clip(low, high).mean()), float(low))
        Feedback.IMPLICIT.check_training_data("ratings", ratings)
        return cls(float(np.median(sample[sample > 0]) if sample.any() else ratings.values.max()), None)

    @property
    def value_type(self) -> ValueType:
        return "counts" if self.lowest_rating is None else "ratings"

    def convert_fold_in_data(self, name: str, ratings: Ratings) -> Ratings:
        if self.lowest_rating is None:
            return Feedback.IMPLICIT.convert_fold_in_data(name, ratings)
        check_ratings(name, ratings)
        return ratings._restore_constant_values()

    def compute_strengths(self, ratings: Ratings) -> Float32Array:
        values = ratings.values
        with np.errstate(over="ignore"):
            if self.lowest_rating is None:
                strengths: Float32Array = np.sqrt(np.log2(1 + values.clip(0) / np.float32(self.typical)))
                return np.where(values > 0, strengths.clip(_WEAKEST_STRENGTH, MAX_STRENGTH), np.float32(0))
            if not ratings.has_values:
                return np.ones_like(values)
            if self.typical <= self.lowest_rating:
                return np.where(values < self.lowest_rating, np.float32(_WEAKEST_STRENGTH), np.float32(1))
            fractions = (values.astype(np.float64) - self.lowest_rating) / (self.typical - self.lowest_rating)
        return fractions.clip(_WEAKEST_STRENGTH, 1).astype(np.float32)


def has_rating_values(ratings: Ratings) -> bool:
    """Whether the values look like ratings on a scale, and not like counts, which have a long upper tail."""
    if ratings.values.min() < 0:
        return True
    name = get_value_name(ratings.source_columns)
    if not ratings.has_values or ratings._has_event_weights or ratings._metadata.is_quantity or name.is_count:
        return False
    return name.is_rating or not has_long_tail(ratings.values)


def has_long_tail(values: Float32Array) -> bool:
    """Zeros are left out, as they can mark most entries of a rating scale as unrated. Equal values are no scale."""
    sample = values[:: len(values) // _SAMPLE_SIZE + 1].astype(float)
    low, median, high = np.quantile(sample[sample > 0] if sample.any() else sample, (0.01, 0.5, 0.99))
    return bool(low == high or high - median > _MIN_COUNT_TAIL_RATIO * (median - low))
