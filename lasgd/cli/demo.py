"""`lasgd demo`: trains on synthetic ratings, and reports the speed, the quality of the lists and the error."""

import time
from argparse import Namespace
from functools import partial

import numpy as np

import lasgd
from lasgd.cli.console import print_note
from lasgd.evaluation.ranking import RankingTest
from lasgd.retrieval.exhaustive import search_exhaustively
from lasgd.runtime.arrays import Array
from lasgd.runtime.kernels import get_instruction_set
from lasgd.runtime.threads import get_default_thread_count

_USER_COUNT, _ITEM_COUNT, _PLANTED_RANK = 6000, 3000, 12
_BIAS_PENALTY, _LIST_LENGTH = 5, 20


def run_command(arguments: Namespace) -> None:
    print_note("generating synthetic ratings")
    train, test = _generate_ratings().split(0.2)
    print(f"{len(train):,} ratings of {train.shape[1]:,} items by {train.shape[0]:,} users, {len(test):,} held out")
    print(f"{get_default_thread_count()} threads ({get_instruction_set()})")

    model, seconds = _time_fit(lasgd.Recommender(), train)
    print(f"\nRecommender fitted and tuned itself in {seconds:.2f} s")
    print(f"                 NDCG@{_LIST_LENGTH}")
    print(f"popularity       {_compute_popularity_ndcg(model, test):.4f}")
    print(f"lasgd lists      {model.evaluate_ranking(test, _LIST_LENGTH).ndcg:.4f}")

    model, seconds = _time_fit(lasgd.SGD(), train)
    throughput = len(train) * len(model.history) / sum(epoch.seconds for epoch in model.history)
    print(f"\nSGD fitted in {seconds:.2f} s, at {throughput / 1e6:,.0f} million updates a second")
    print("                 test RMSE")
    print(f"the mean alone   {_compute_rmse(test.values - train.values.mean()):.4f}")
    print(f"biases only      {_compute_bias_only_rmse(train, test):.4f}")
    print(f"lasgd            {model.evaluate(test).rmse:.4f}")


def _generate_ratings() -> lasgd.Ratings:
    """Planted factors decide both which items a user rates and how. In a `twin`, only the degrees decide the former."""
    rng = np.random.default_rng(0)
    user_factors, item_factors = (
        rng.standard_normal((count, _PLANTED_RANK), np.float32) / _PLANTED_RANK**0.25
        for count in (_USER_COUNT, _ITEM_COUNT)
    )
    affinities = user_factors @ item_factors.T
    user_biases, item_biases = (rng.standard_normal(count, np.float32) for count in affinities.shape)
    rates = np.exp(1.5 * affinities + 0.5 * user_biases[:, None] + item_biases - 4.5)
    users, items = np.nonzero(rng.standard_exponential(rates.shape, np.float32) < rates)
    means = 2.5 + 0.7 * affinities[users, items] + 0.4 * (item_biases[items] - user_biases[users])
    return lasgd.Ratings(users, items, rng.normal(means, 0.6).round().clip(1, 5))


def _time_fit(trainer: lasgd.Trainer, train: lasgd.Ratings) -> tuple[lasgd.Model, float]:
    start_time = time.perf_counter()
    return trainer.fit(train), time.perf_counter() - start_time


def _compute_popularity_ndcg(model: lasgd.Model, test: lasgd.Ratings) -> float:
    """The NDCG of the most rated items that each user does not have."""
    contents = model._contents
    users, items = contents.find_indices(test)
    degrees = contents.items.degrees.astype(np.float32)
    ranking_test = RankingTest(test, contents.feedback, contents.create_batch(users, _LIST_LENGTH), items)
    return ranking_test.evaluate(partial(search_exhaustively, lambda _, candidates: degrees[candidates])).ndcg


def _compute_bias_only_rmse(train: lasgd.Ratings, test: lasgd.Ratings) -> float:
    """The test RMSE of the mean plus ridge-fitted biases. `train` and `test` must have the same ids."""
    user_range, item_range = map(np.arange, train.shape)
    rows, columns = train._pattern.expand_labels(user_range, item_range)
    mean = train.values.mean(dtype=np.float64)
    centered, user_biases = train.values - mean, np.zeros(train.shape[0])
    for _ in range(5):
        item_sums = np.bincount(columns, centered - user_biases[rows], train.shape[1])
        item_biases = item_sums / (train._pattern.column_degrees + _BIAS_PENALTY)
        user_sums = np.bincount(rows, centered - item_biases[columns], train.shape[0])
        user_biases = user_sums / (train._pattern.row_degrees + _BIAS_PENALTY)
    predictions = mean + np.add(*test._pattern.expand_labels(user_biases, item_biases))
    return _compute_rmse(test.values - np.clip(predictions, train.values.min(), train.values.max()))


def _compute_rmse(errors: Array) -> float:
    return float(np.sqrt(np.square(errors, dtype=np.float64).mean()))
