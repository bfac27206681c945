"""Summarizes ratings or events as the histories and the counts that a blend scores from."""

from typing import NamedTuple

import numpy as np

from lasgd.data.axes import USER_AXIS
from lasgd.data.ratings import Ratings
from lasgd.models.lists.blend import compute_repeat_rates
from lasgd.models.lists.strengths import ValueScale
from lasgd.models.lists.timeline import Timeline
from lasgd.neighbors.histories import Histories
from lasgd.runtime.arrays import Float32Array

# A pair counts as at most this many events of its item, so that one user cannot make an item popular.
_MAX_PAIR_COUNT = 16


class EventSummary(NamedTuple):
    histories: Histories  # whose strengths decay with age
    user_totals: Float32Array  # of those strengths
    # For each item, its total strength without decay, the same sum weighted by `log1p(user_totals)`, and with times
    # a count for each of `COUNT_HALF_LIVES`.
    item_counts: Float32Array
    pair_counts: Float32Array | None  # with times, the result of `Timeline.count_events`

    def compute_repeat_rates(self) -> Float32Array:
        assert self.pair_counts is not None
        return compute_repeat_rates(self.pair_counts[0], self.histories.pattern.columns, len(self.item_counts))


def summarize_events(
    ratings: Ratings, value_scale: ValueScale, timeline: Timeline | None, user_totals: Float32Array | None = None
) -> EventSummary:
    """Pass `user_totals` if `ratings` has only a part of its users' histories."""
    pattern, strengths = ratings._pattern, value_scale.compute_strengths(ratings)
    histories = Histories(pattern, strengths if timeline is None else strengths * timeline.compute_recencies(ratings))
    user_totals = histories.compute_totals(USER_AXIS) if user_totals is None else user_totals
    weights, pair_counts = [strengths, strengths * np.log1p(user_totals).repeat(pattern.row_degrees)], None
    if timeline is not None:
        pair_counts = timeline.count_events(ratings)
        weights += list(pair_counts * (strengths.clip(max=1) / (pair_counts[0] / _MAX_PAIR_COUNT).clip(1)))
    item_counts = np.stack([np.bincount(pattern.columns, row, pattern.column_count) for row in weights], 1)
    return EventSummary(histories, user_totals, item_counts.astype(np.float32), pair_counts)
