"""Splits the training data once more, as the data that a model is tested on would be split from it."""

from typing import NamedTuple

import numpy as np

from lasgd.data.pattern import SparsityPattern
from lasgd.data.ratings import Ratings
from lasgd.data.split import sample_test_mask
from lasgd.models.lists.strengths import ValueScale
from lasgd.neighbors.entries import expand_rows
from lasgd.runtime.arrays import Array, Float32Array, Int32Array
from lasgd.runtime.seeds import derive_stream_key, draw_permutation

# A larger random part makes the inner model less like the final one. A period needs the users who return in it.
_RANDOM_FRACTION, _TIME_FRACTION = 0.1, 0.15
# Equal times stay together, so a split by time can miss its fraction. Outside this range, it is made at random.
_MIN_TIME_FRACTION, _MAX_TIME_FRACTION = 0.02, 0.7
# More users change the weights little, and the search takes time in proportion.
_MAX_USER_COUNT = 4000
_LIST_LENGTH = 20


class Holdout(NamedTuple):
    train: Ratings
    test: SparsityPattern
    relevances: Float32Array  # of the entries of `test`
    users: Int32Array  # a sample of those who have entries in both
    is_by_time: bool

    def compute_labels(self, items: Int32Array) -> Float32Array:
        """The gain of each item in a row for each of `users`, as a fraction of the user's ideal DCG."""
        positions, is_present = self.test.locate(self.users.repeat(items.shape[1]), items.ravel())
        ideal_gains = np.cumsum(1 / np.log2(np.arange(_LIST_LENGTH) + 2), dtype=np.float32)
        relevances = (self.relevances.take(positions, mode="clip") * is_present).reshape(items.shape)
        labels: Float32Array = (
            relevances / ideal_gains.take(self.test.row_degrees[self.users] - 1, mode="clip")[:, None]
        )
        return labels


def create_holdout(ratings: Ratings, value_scale: ValueScale, is_by_time: bool, seed: int) -> Holdout:
    pattern = ratings._pattern
    if is_by_time:
        train, test = ratings.split(_TIME_FRACTION, by="time")
        is_by_time = _MIN_TIME_FRACTION <= len(test) / (len(train) + len(test)) <= _MAX_TIME_FRACTION
    if is_by_time:
        users = _sample_users(train._pattern.row_degrees, test._pattern.row_degrees, seed)
    else:
        is_test = sample_test_mask(pattern, _RANDOM_FRACTION, derive_stream_key(seed, "inner split"), "random")
        rows = expand_rows(pattern)
        test_degrees = np.bincount(rows[is_test], minlength=ratings.shape[0])
        users = _sample_users(pattern.row_degrees - test_degrees, test_degrees, seed)
        # The other users keep all their entries, so the inner model is close to the final one.
        is_test &= np.isin(rows, users, kind="table")
        train, test = ratings._select_entries(~is_test), ratings._select_entries(is_test)
    return Holdout(train, test._pattern, value_scale.compute_strengths(test).clip(max=1), users, is_by_time)


def _sample_users(train_degrees: Array, test_degrees: Array, seed: int) -> Int32Array:
    users = np.flatnonzero((train_degrees > 0) & (test_degrees > 0)).astype(np.int32)
    return np.sort(users[draw_permutation(len(users), derive_stream_key(seed, "inner users"))[:_MAX_USER_COUNT]])
