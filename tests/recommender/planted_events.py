"""Events with a planted structure, for the tests of `Recommender`."""

import numpy as np
import pyarrow as pa

import lasgd

ITEM_COUNT, GROUP_COUNT = 200, 10
NEW_ITEMS, OLD_ITEMS = np.arange(10), np.arange(10, 20)


def generate_timed_events(user_count=300, size=9000, repeat_fraction=0.3, seed=0):
    """Users, items and times from 0 to `size`.

    A user's items are mostly from one group, `item % GROUP_COUNT`, which changes at the middle time. `OLD_ITEMS` are
    popular before 70% of the time and `NEW_ITEMS` after it.
    `repeat_fraction` of the events are of a user's one favorite.
    """
    random, times = np.random.default_rng(seed), np.arange(size)
    users, uniform = random.integers(user_count, size=size), random.random((2, size))
    groups = random.integers(GROUP_COUNT, size=(2, user_count))[2 * times // size, users]
    items = GROUP_COUNT * random.integers(2, ITEM_COUNT // GROUP_COUNT, size=size) + groups
    popular = np.where(times > 0.7 * size, random.choice(NEW_ITEMS, size), random.choice(OLD_ITEMS, size))
    items = np.where(uniform[0] < 0.2, popular, items)
    favorites = random.integers(20, ITEM_COUNT, size=user_count)
    return users, np.where(uniform[1] < repeat_fraction, favorites[users], items), times


def create_events(users, items, times=None):
    if times is not None and np.isnan(times).any():
        # Only a table can have missing times.
        return lasgd.Ratings.from_frame(pa.table({"user": users, "item": items, "time": times}), duplicates="sum")
    return lasgd.Ratings(users, items, times=times, duplicates="sum")


def get_scorer(model):
    return model._contents.ranking_scorer
