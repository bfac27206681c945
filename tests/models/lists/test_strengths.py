import numpy as np
import pytest
from support import TRAINERS, parametrize_list_trainers

import lasgd
from lasgd.models.lists.strengths import MAX_STRENGTH, ValueScale
from lasgd.neighbors.graph import MIN_STRENGTH

# Each scale's values, and the number of ratings with each.
SCALES = {
    "1 to 5": (np.arange(1, 6), [6, 11, 26, 35, 22]),
    "0 to 10": (np.arange(11), [2, 1, 1, 2, 3, 7, 13, 23, 24, 13, 11]),
    "-1 or 1": ([-1, 1], [40, 60]),
    "mostly -1": ([-1, 1], [80, 20]),
    "rarely -1": ([-1, 1], [1, 300]),
    "-10 to 10": (np.arange(-10, 11), 5),
}


def compute_strengths(values, value_type="auto"):
    ratings = lasgd.Ratings(np.arange(len(values)), np.zeros(len(values), int), values)
    scale = ValueScale.from_ratings(ratings, value_type)
    return scale.value_type, scale.compute_strengths(ratings)


@pytest.mark.parametrize("scale", SCALES)
def test_a_low_rating_is_weak_evidence_on_any_scale(scale):
    value_type, strengths = compute_strengths(np.repeat(*SCALES[scale]))
    assert value_type == "ratings"
    assert (np.diff(strengths) >= 0).all()
    assert MIN_STRENGTH < strengths[0] < strengths[-1] / 3


@pytest.mark.parametrize("unit", [1e-30, 1, 1e25])
def test_a_count_of_zero_is_no_evidence_and_a_higher_count_is_stronger_up_to_a_limit(unit):
    counts = np.sort(np.append(np.random.default_rng(0).zipf(1.7, 500), [0, 10**12]))
    value_type, strengths = compute_strengths(counts * float(unit))
    assert (value_type, strengths[0], strengths[-1]) == ("counts", 0, MAX_STRENGTH)
    assert (np.diff(strengths) >= 0).all()
    assert MIN_STRENGTH < strengths[1] < strengths[-20]


def test_an_explicit_value_type_overrides_the_detected_one():
    assert compute_strengths(np.repeat(*SCALES["0 to 10"]), "counts")[1][0] == 0
    assert compute_strengths([0] + [1] * 20 + [900], "ratings")[1][0] > 0
    with pytest.raises(ValueError, match="cannot be negative"):
        compute_strengths([-1, 1], "counts")


@parametrize_list_trainers
@pytest.mark.parametrize(("low", "high"), [(1, 5), (0, 10), (-1, 1), (-10, 10)])
def test_lists_follow_the_high_ratings_of_a_history(create_trainer, low, high):
    # Each user rates almost as many items of the next group low as of their own group high.
    distances = (np.arange(100) - np.arange(200)[:, None]) % 5
    is_rated = np.random.default_rng(0).random(distances.shape) < np.take([0.4, 0.36, 0, 0, 0], distances)
    ratings = lasgd.Ratings(*is_rated.nonzero(), np.where(distances[is_rated] == 0, high, low))
    model = create_trainer().fit(ratings)
    assert (model.recommend(model.user_ids, 5)[0] % 5 == model.user_ids[:, None] % 5).mean() > 0.9


def test_a_count_of_zero_changes_no_item_item_score():
    counts = np.random.default_rng(0).geometric(0.5, (40, 30)) - 1
    (users, items), trainer = np.indices(counts.shape).reshape(2, -1), TRAINERS["item-item"](values="counts")
    actual, expected = (
        trainer.fit(lasgd.Ratings(users[mask], items[mask], counts.ravel()[mask])).predict(users, items)
        for mask in (slice(None), counts.ravel() > 0)
    )
    assert np.array_equal(actual, expected)
