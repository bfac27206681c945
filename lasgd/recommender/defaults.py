"""The weights that a search starts from and is shrunk toward, and the default number of factors."""

import math

from lasgd.als.implicit_defaults import count_nonempty_ids
from lasgd.data.ratings import Ratings
from lasgd.models.lists.blend import WEIGHT_NAMES

# Without times and with them: the means of the weights that searches chose on the training parts of public sets.
_WEIGHTS = {
    "popularity": (0.2, 0.2),
    "high_popularity": (0.15, 0.1),
    "audience": (-0.15, -0.3),
    "medium_trend": (0, 0.4),
    "short_trend": (0, 0.55),
    "long_trend": (0, 0.05),
    "popularity_by_activity": (-0.05, -0.05),
    "high_popularity_by_activity": (-0.05, -0.05),
    "factors": (1.5, 1.1),
    "leading_factors": (0.65, 0.45),
    "factors_by_popularity": (-0.05, -0.1),
    "factors_by_activity": (-0.5, -0.3),
    "regression": (0.15, 0.05),
    "cosine": (-0.15, -0.15),
    "squared_regression": (-0.15, -0.05),
    "squared_cosine": (-0.05, 0),
    "root_regression": (0.15, -0.2),
    "root_cosine": (0.7, 0.8),
    "root_squared_regression": (1, 0.4),
    "root_squared_cosine": (-0.2, -0.15),
    "neighbors_by_popularity": (-0.2, -0.2),
    "neighbors_by_audience": (0.1, -0.2),
    "neighbors_by_medium_trend": (0, 0.3),
    "neighbors_by_activity": (-0.05, 0.05),
    "seen_gain": (1, 0.45),
    "repeat": (0, 2),
    "repeat_count": (0, 0.55),
    "repeat_long": (0, 0.15),
    "repeat_by_popularity": (0, 0.25),
    "repeat_by_activity": (0, -0.05),
}
# A larger catalog has more niches to tell apart.
_FACTORS_PER_ROOT_ITEM, _MAX_FACTORS, _FACTOR_STEP = 2.25, 256, 16
# An epoch takes time in proportion to the ids times the square of the factors. Past this, it gets `_BASE_FACTORS`.
_MAX_WORK, _BASE_FACTORS = 1.5e9, 128
# The factors of all ids take at most 2 GiB.
_MAX_FACTOR_FLOATS = 1 << 29


def get_default_weights(has_times: bool) -> dict[str, float]:
    return {name: float(_WEIGHTS.get(name, (0, 0))[has_times]) for name in WEIGHT_NAMES}


def choose_factor_count(ratings: Ratings) -> int:
    user_count, item_count = count_nonempty_ids(ratings)
    affordable = max(_BASE_FACTORS, math.sqrt(_MAX_WORK / (user_count + item_count + len(ratings) / _BASE_FACTORS)))
    limits = _MAX_FACTORS, affordable, user_count, _MAX_FACTOR_FLOATS / (user_count + item_count)
    return max(int(min(_FACTORS_PER_ROOT_ITEM * math.sqrt(item_count), *limits)) // _FACTOR_STEP, 1) * _FACTOR_STEP
