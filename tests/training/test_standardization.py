"""The trainers that standardize their ratings tolerate any distribution of values."""

import numpy as np
import pytest
from support import generate_triples, ignore_missing_overlap
from training.edge_cases import EDGE_CASES

import lasgd
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics
from lasgd.training._sampling import sample_ids
from lasgd.training.run import TrainingData
from lasgd.training.standardization import compute_standardization


# A single outlier is left out of the mean on purpose, as tests/solve/test_outliers.py checks.
@pytest.mark.parametrize("case", [case for case in EDGE_CASES if case not in ("all equal", "all zero", "one outlier")])
@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS(), lasgd.ALS(solver="cg")], ids=repr)
@ignore_missing_overlap
def test_degenerate_ratings_are_fitted_no_worse_than_by_their_mean(trainer, case):
    ratings = lasgd.Ratings(*EDGE_CASES[case])
    assert trainer.fit(ratings).evaluate(ratings).rmse <= ratings.values.std(dtype=float) * (1 + 1e-6)


@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()], ids=repr)
def test_outliers_among_random_play_counts_are_not_overfitted(trainer):
    users, items, _ = generate_triples(600, 2000, 60_000)
    train, test = lasgd.Ratings(users, items, np.random.default_rng(0).zipf(1.5, 60_000).clip(max=350_000)).split()
    assert trainer.fit(train).evaluate(test).rmse < 1.001 * np.sqrt(np.mean((test.values - train.values.mean()) ** 2))


def test_the_variances_of_the_biases_and_the_noise_are_recovered():
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(3000 * 2000, 60_000, replace=False), 2000)
    deviations = np.sqrt([0.3, 0.1, 0.6])
    values = random.normal(0, deviations[0], 3000)[users] + random.normal(0, deviations[1], 2000)[items]
    ratings = lasgd.Ratings(users, items, 50 + 7 * (values + random.normal(0, deviations[2], len(values))))
    shard = RatingsShard(ratings)
    statistics = compute_statistics(shard, 2)
    actual = compute_standardization(TrainingData(shard, statistics, None, 2))
    expected = ratings.values.mean(dtype=float), ratings.values.std(dtype=float)
    assert (statistics.mean, statistics.standard_deviation) == pytest.approx(expected)
    assert (actual.units.scaler.center, actual.units.scaler.scale) == pytest.approx(expected)
    assert (*actual.bias_variances, actual.noise_variance) == pytest.approx((0.3, 0.1, 0.6), abs=0.015)
    assert not actual.has_outliers


@pytest.mark.parametrize("max_count", [1, 7, 100, 10_000])
def test_the_sample_of_ids_matches_numpy(max_count):
    offsets = np.append(0, np.random.default_rng(0).integers(0, 9, 300).cumsum())
    positions = np.arange(0, offsets[-1], offsets[-1] // max_count + 1)
    expected = np.unique_counts(np.searchsorted(offsets, positions, "right") - 1)
    assert np.array_equal(sample_ids(offsets, max_count), expected)
