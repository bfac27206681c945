"""The estimate of low-rank structure, and the defaults that follow the noise level."""

from itertools import combinations

import numpy as np
import pytest
from support import ROOT, get_parameter_bytes

import lasgd
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics
from lasgd.training._cycles import sum_cycles
from lasgd.training.run import TrainingData
from lasgd.training.standardization import compute_standardization
from lasgd.training.structure import estimate_signal_fraction

parametrize_trainers = pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()], ids=repr)


def generate_low_rank(shape, size, rank, noise=0.0, seed=0):
    """The signal has the variance 1."""
    random = np.random.default_rng(seed)
    users, items = np.divmod(random.choice(shape[0] * shape[1], size, replace=False), shape[1])
    signal = (random.normal(size=(shape[0], rank))[users] * random.normal(size=(shape[1], rank))[items]).sum(axis=1)
    return lasgd.Ratings(users, items, signal / np.sqrt(rank) + random.normal(0, noise, size))


def estimate(ratings):
    shard = RatingsShard(ratings)
    data = TrainingData(shard, compute_statistics(shard, 1), None, 1)
    return estimate_signal_fraction(data, compute_standardization(data))


def test_the_sums_over_cycles_match_numpy():
    ratings = generate_low_rank((12, 9), 60, 2)
    matrix, pattern = ratings.to_sparse().toarray().astype(float), ratings._pattern
    products = np.array(
        [
            matrix[np.ix_(rows, columns)].prod()
            for rows in combinations(range(12), 2)
            for columns in combinations(range(9), 2)
        ]
    )
    actual = sum_cycles(pattern.row_offsets, pattern.columns, ratings.values, 9, 12)
    assert actual == pytest.approx((np.count_nonzero(products), products.sum(), np.square(products).sum()))


@pytest.mark.parametrize(("rank", "noise", "minimum"), [(1, 0, 0.3), (4, 0, 0.25), (4, 1, 0.1), (4, 100, 0)])
def test_the_estimate_is_below_the_true_signal_fraction(rank, noise, minimum):
    assert minimum <= estimate(generate_low_rank((300, 200), 20_000, rank, noise)) <= 1 / (1 + noise**2) + 0.05


def test_biases_of_users_with_few_ratings_are_not_mistaken_for_structure():
    random = np.random.default_rng(0)
    users, items = np.arange(8000) // 2, random.integers(0, 10, 8000) + np.arange(8000) % 2 * 10
    assert estimate(lasgd.Ratings(users, items, random.normal(size=4000)[users] + random.normal(size=8000))) < 0.1


@parametrize_trainers
@pytest.mark.parametrize(("shape", "size"), [((60, 50), 1600), ((500, 400), 20_000), ((300, 200), 30_000)])
def test_the_defaults_recover_a_noiseless_matrix_of_rank_4(trainer, shape, size):
    train, test = generate_low_rank(shape, size, 4).split()
    assert trainer.fit(train).evaluate(test).rmse < 0.25 * test.values.std()


@pytest.mark.parametrize("noise", [0.1, 0.3, 0.6, 1.0, 2.0])
def test_the_automatic_penalty_of_sgd_is_about_as_good_as_a_tuned_one(noise):
    train, test = generate_low_rank((400, 300), 30_000, 4, noise).split()
    errors = [lasgd.SGD(regularization=value).fit(train).evaluate(test).rmse for value in np.geomspace(0.001, 0.03, 6)]
    assert lasgd.SGD().fit(train).evaluate(test).rmse < 1.03 * min(errors)


def test_noise_gets_the_maximum_automatic_penalty():
    ratings = generate_low_rank((400, 300), 30_000, 4, 100)
    actual, expected = (lasgd.SGD(regularization=value).fit(ratings) for value in (None, 0.03))
    assert get_parameter_bytes(actual) == get_parameter_bytes(expected)


@parametrize_trainers
def test_the_defaults_learn_sparse_signs(trainer):
    users, items, values = generate_low_rank((700, 500), 4000, 1).triples()
    train, test = lasgd.Ratings(users, items, np.sign(values)).split()
    users, items, signs = test.triples()
    assert np.mean(np.sign(trainer.fit(train).predict(users, items)) == signs) > 0.85


@parametrize_trainers
def test_the_defaults_show_the_two_tastes_of_the_textbook_example(trainer):
    model = trainer.fit(ratings := lasgd.read_ratings(ROOT / "tests/io/cases/toy_five_by_four.csv"))
    assert model.predict(["u0", "u4"], ["i2", "i0"]).max() < 2.5
    assert model.evaluate(ratings).rmse < 0.5 * ratings.values.std()
