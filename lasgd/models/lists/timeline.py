"""Measures the age of an event as the fraction of the training events that are later."""

from typing import NamedTuple, Self

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.runtime.arrays import Array, Float32Array, Float64Array

# The decayed counts of a pair's events: without decay, and with a medium, a short and a long half-life.
COUNT_HALF_LIVES = (np.inf, 0.06, 0.015, 0.25)
_QUANTILE_COUNT, _SAMPLE_SIZE = 1 << 10, 1 << 18
# The oldest event keeps this fraction of its strength, since tastes outlast the attention that time measures.
_MIN_RECENCY = 0.2


class Timeline(NamedTuple):
    """Unlike a duration, such an age does not depend on the unit of time, on gaps, or on a few wrong dates."""

    quantiles: Float64Array
    half_life: float = np.inf  # of the strength of an item in a history

    @classmethod
    def from_ratings(cls, ratings: Ratings) -> Self | None:
        """Returns None unless `ratings` have different times."""
        if ratings.times is None:
            return None
        events = ratings._duplicate_events
        times = ratings.times
        if events is not None and events.times is not None:
            times = np.append(np.delete(times, events.positions), events.times)
        sample = np.sort(_convert_times(times[:: len(times) // _SAMPLE_SIZE + 1]))
        quantiles = sample[np.arange(_QUANTILE_COUNT) * len(sample) // _QUANTILE_COUNT]
        return cls(quantiles) if quantiles[0] < quantiles[-1] else None

    def refit(self, ratings: Ratings) -> Self:
        """The timeline of `ratings` with this half-life. If their times are equal, every age is 0."""
        timeline = self.from_ratings(ratings)
        return self._replace(quantiles=np.array([-np.inf]) if timeline is None else timeline.quantiles)

    def compute_recencies(self, ratings: Ratings) -> Float32Array:
        """The factor on each pair's strength."""
        decays = self._compute_decays(ratings.times, len(ratings), (self.half_life,))[0]
        recencies: Float32Array = _MIN_RECENCY + (1 - _MIN_RECENCY) * decays
        return recencies

    def count_events(self, ratings: Ratings) -> Float32Array:
        """The decayed number of each pair's events, in a row for each of `COUNT_HALF_LIVES`."""
        counts = self._compute_decays(ratings.times, len(ratings), COUNT_HALF_LIVES)
        if (events := ratings._duplicate_events) is not None:
            pairs, offsets = np.unique(events.positions, return_index=True)
            decays = self._compute_decays(events.times, len(events.values), COUNT_HALF_LIVES)
            counts[:, pairs] = np.add.reduceat(decays, offsets, axis=1)
        elif not ratings.has_values:
            counts *= ratings.values
        return counts

    def _compute_decays(self, times: Array | None, count: int, half_lives: tuple[float, ...]) -> Float32Array:
        """An event without a time, like one after training, has the age 0."""
        if times is None:
            return np.ones((len(half_lives), count), np.float32)
        ages = np.linspace(1, 0, len(self.quantiles) + 1)
        with np.errstate(over="ignore"):
            table: Float32Array = np.exp2(-ages / np.array(half_lives)[:, None]).astype(np.float32)
        return table.take(self.quantiles.searchsorted(_convert_times(times), "right"), axis=1)


def _convert_times(times: Array) -> Float64Array:
    """Dates become Unix times, and a missing date the oldest."""
    if times.dtype.kind == "M":
        return times.astype("datetime64[us]").view(np.int64) / 1e6
    return times.astype(np.float64)
