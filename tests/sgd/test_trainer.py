import numpy as np
import pytest
from support import generate_positive_triples, generate_triples

import lasgd


def test_the_defaults_learn_more_than_biases(ratings):
    train, test = ratings.split()
    biases_only = lasgd.SGD(regularization=100).fit(train)
    assert np.abs(biases_only.user_factors).max() < 1e-3
    assert lasgd.SGD().fit(train).evaluate(test).rmse < 0.7 * biases_only.evaluate(test).rmse
    assert biases_only.evaluate(test).rmse < 0.95 * test.values.std()


def test_the_textbook_rule_learns_a_low_rank_model(ratings):
    train, test = ratings.split()
    assert lasgd.SGD.textbook(factors=8, epochs=100, learning_rate=0.01).fit(train).evaluate(test).rmse < 0.55


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1, 1000), (1e-12, 0), (1e20, 0), (0.01, -1000)])
def test_an_affine_transform_of_the_ratings_transforms_the_model(scale, offset):
    users, items, values = generate_triples()
    values = np.round(values * 2) / 2
    expected = lasgd.SGD().fit(lasgd.Ratings(users, items, values))
    actual = lasgd.SGD().fit(lasgd.Ratings(users, items, values * scale + offset))
    # The second term is the float32 rounding error of a rating with this offset.
    tolerance = 1e-4 + 3e-7 * abs(offset) / scale
    assert (actual.mean - offset) / scale == pytest.approx(expected.mean, abs=tolerance)
    np.testing.assert_allclose(actual.user_biases / scale, expected.user_biases, atol=tolerance)
    np.testing.assert_allclose(actual.item_factors / scale**0.5, expected.item_factors, atol=tolerance)
    predictions = (actual.predict(users, items) - offset) / scale
    np.testing.assert_allclose(predictions, expected.predict(users, items), atol=tolerance)


def test_a_warm_start_trains_in_proportion_to_what_is_unfinished_or_changed():
    train, test = lasgd.Ratings(*generate_positive_triples()).split()
    finished, stopped = lasgd.SGD().fit(train), lasgd.SGD().fit(train, callback=lambda epoch: True)
    assert np.abs(lasgd.SGD().fit(train, start=finished).user_factors - finished.user_factors).max() < 0.1
    assert lasgd.SGD().fit(train, start=stopped).evaluate(test).rmse < 1.02 * finished.evaluate(test).rmse
    users, items, values = train.triples()
    changed = lasgd.Ratings(users, items, 8 - values)
    assert lasgd.SGD().fit(changed, start=finished).evaluate(changed).rmse < 1.05 * finished.evaluate(train).rmse


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[("learning_rate", value) for value in (0, -0.1, float("nan"), float("inf"), "fast")],
        *[("schedule", "x"), ("layout", (2, 2)), ("rule", "x")],
    ],
)
def test_an_invalid_option_is_named(option, value):
    with pytest.raises((ValueError, TypeError), match=f"{option} must be"):
        lasgd.SGD(**{option: value})


def test_events_without_values_are_rejected():
    with pytest.raises(ValueError, match="must have values"):
        lasgd.SGD().fit(lasgd.Ratings([1], [2]))


def test_a_plan_for_another_fit_is_rejected(ratings):
    plan = lasgd.Layout(sequence="shuffled").plan(ratings, factors=32, seed=0)
    users, items, values = ratings.triples()
    for trainer, train, message in [
        (lasgd.SGD(), lasgd.Ratings(users, items, values + 1), "other ratings"),
        (lasgd.SGD(factors=16), ratings, "32 factors"),
        (lasgd.SGD(seed=1), ratings, "seed 0"),
        (lasgd.SGD(layout=lasgd.Layout(grid=(2, 2))), ratings, "another layout"),
    ]:
        with pytest.raises(ValueError, match=message):
            trainer.fit(train, plan=plan)


def test_numpy_scalars_are_stored_as_built_in_numbers():
    trainer = lasgd.SGD(factors=np.int64(8), learning_rate=np.float32(0.125))
    assert repr(trainer) == "SGD(factors=8, learning_rate=0.125)"
