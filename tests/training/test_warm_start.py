from dataclasses import replace

import numpy as np
import pytest
from support import ITERATIVE_TRAINERS, TRAINERS, generate_positive_triples

import lasgd


@pytest.fixture(scope="module")
def ratings():
    return lasgd.Ratings(*generate_positive_triples()).split()[0]


@pytest.fixture(scope="module")
def start(ratings):
    return lasgd.SGD(factors=10).fit(ratings)


def test_als_continues_from_a_model_of_sgd(ratings, start):
    history = lasgd.ALS(factors=10, epochs=2).fit(ratings, start=start).history
    assert history[0].train_rmse < start.history[-1].train_rmse


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        (lasgd.SGD(), "set factors=10"),
        (lasgd.ImplicitALS(factors=10), "ratings with biases, but .* implicit feedback"),
        (lasgd.ALS.textbook(factors=10), "ratings with biases, but .* ratings without biases"),
    ],
)
def test_an_incompatible_start_is_rejected(ratings, start, trainer, message):
    with pytest.raises(ValueError, match=message):
        trainer.fit(ratings, start=start)


def test_users_of_the_start_without_ratings_are_dropped_with_a_warning(ratings, start):
    columns = ratings.triples()
    with pytest.warns(UserWarning, match="1 users of start"):
        model = lasgd.SGD(factors=10).fit(lasgd.Ratings(*(column[columns[0] > 0] for column in columns)), start=start)
    assert model.user_ids.tolist() == start.user_ids[1:].tolist()


def test_a_start_that_knows_none_of_the_users_is_rejected(ratings, start):
    users, items, values = ratings.triples()
    with pytest.raises(ValueError, match="knows none of these users"):
        lasgd.SGD(factors=10).fit(lasgd.Ratings(users + 1000, items, values), start=start)


@pytest.mark.parametrize(("gain", "shift"), [(20, 0), (0.01, 0), (1, 10), (25, -25)])
@pytest.mark.parametrize("trainer", [lasgd.SGD(factors=10), lasgd.ALS(factors=10, epochs=3)], ids=repr)
def test_a_start_in_other_units_is_rescaled(ratings, trainer, gain, shift):
    start, (users, items, values) = trainer.fit(ratings), ratings.triples()
    expected = trainer.fit(ratings, start=start).predict(users, items)
    actual = trainer.fit(lasgd.Ratings(users, items, gain * values + shift), start=start).predict(users, items)
    np.testing.assert_allclose((actual - shift) / gain, expected, atol=0.01)


@pytest.mark.parametrize("trainer", [lasgd.SGD.textbook(learning_rate=0.01), lasgd.ALS.textbook(factors=5)], ids=repr)
def test_a_start_without_biases_is_rescaled(ratings, trainer):
    start, (users, items, values) = trainer.fit(ratings), ratings.triples()
    model = replace(trainer, epochs=1).fit(lasgd.Ratings(users, items, values / 2), start=start)
    assert np.linalg.norm(model.item_factors) == pytest.approx(np.linalg.norm(start.item_factors) / 2**0.5, rel=0.1)


def test_a_start_is_not_rescaled_for_a_subset_with_another_mean_and_scale(ratings, start):
    users, items, values = ratings.triples()
    is_kept = start.item_biases[items] > np.median(start.item_biases)
    with pytest.warns(UserWarning, match="of start have no ratings"):
        model = lasgd.SGD(factors=10, learning_rate=1e-9).fit(
            lasgd.Ratings(users[is_kept], items[is_kept], values[is_kept]), start=start
        )
    np.testing.assert_allclose(model.item_factors, start.item_factors[model.item_ids], atol=1e-5)


@pytest.mark.parametrize("method", ITERATIVE_TRAINERS)
def test_stored_item_factors_stay_valid_after_a_warm_start(ratings, method):
    trainer, columns = TRAINERS[method](), ratings.triples()
    start = trainer.fit(lasgd.Ratings(*(column[np.arange(len(column)) % 20 > 0] for column in columns)))
    model = trainer.fit(ratings, start=start)
    actual, expected = (
        model.user_factors @ side.T for side in (start.item_factors, model.item_factors[start.item_ids])
    )
    assert np.linalg.norm(actual - expected) < 0.25 * np.linalg.norm(expected)


def test_implicit_als_regains_its_rank_after_a_start_with_few_users(ratings):
    trainer, (users, items, _) = lasgd.ImplicitALS(factors=10), ratings.triples()
    start = trainer.fit(lasgd.Ratings(users[users < 4], items[users < 4]))
    warm, cold = (trainer.fit(lasgd.Ratings(users, items), start=model) for model in (start, None))
    assert warm.history[-1].train_rmse < 1.01 * cold.history[-1].train_rmse
