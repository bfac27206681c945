import re

import numpy as np
import pandas as pd
import pytest
from support import list_triples, run_python

import lasgd
from benchmarks.accuracy import BEST_PEER_RMSE, evaluate_model_updates, load_split
from benchmarks.list_splits import load_published_split
from lasgd.cli import main


@pytest.mark.parametrize("name", BEST_PEER_RMSE)
@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()], ids=repr)
def test_defaults_are_at_least_as_good_as_the_best_tuned_peer(real_data, name, trainer):
    train, test = load_split(real_data, name)
    assert trainer.fit(train).evaluate(test).rmse <= BEST_PEER_RMSE[name]


@pytest.mark.parametrize(("trainer", "max_rmse"), [(lasgd.SGD(), 0.8508), (lasgd.ALS(), 0.843)], ids=repr)
def test_on_ml_1m_fold_in_loses_little_accuracy_and_a_warm_start_none(real_data, trainer, max_rmse):
    results = evaluate_model_updates(trainer, *load_split(real_data, "ml-1m"))
    assert results["increase, %"] < 1.5
    assert results["all users, after warm start"] <= results["all users"] <= max_rmse


@pytest.mark.parametrize(("factors", "peer_recall"), [(64, 0.148), (256, 0.172)])
def test_default_implicit_als_beats_the_tuned_peer_on_gowalla(real_data, factors, peer_recall):
    split = load_published_split(real_data, "gowalla")
    assert split.evaluate_model(lasgd.ImplicitALS(factors=factors).fit(split.train)).recall >= peer_recall


@pytest.mark.parametrize(
    ("path", "rating_count", "shape"),
    [
        ("ml-latest-small/ratings.csv", 100_836, (610, 9724)),
        ("ml-100k/u.data", 100_000, (943, 1682)),
        ("movietweetings-100k/ratings.dat", 100_000, (16_554, 10_506)),
        ("amazon-digital-music/rating.txt", 64_706, (5541, 3568)),
        ("book-crossing-slice/BX-Book-Ratings.csv", 39_268, (4287, 29_248)),
        ("libmf-demo/binary_matrix.tr.txt", 4937, (1559, 956)),
    ],
)
def test_public_data_sets_are_read_completely(real_data, path, rating_count, shape):
    ratings = lasgd.read_ratings(real_data / path, encoding="latin-1" if "BX" in path else "utf-8")
    assert (len(ratings), ratings.shape, ratings.has_values) == (rating_count, shape, True)


def test_matrix_market_and_text_give_the_same_ratings(real_data):
    text, matrix_market = (
        lasgd.read_ratings(real_data / path) for path in ("ml-100k/u1.base", "ml-100k-mtx/ml-train.mtx")
    )
    assert list_triples(text) == list_triples(matrix_market)


def test_a_model_from_the_command_line_gives_the_predictions_of_python(real_data, tmp_path):
    path = real_data / "ml-latest-small/ratings.csv"
    run_python("-m", "lasgd", "fit", path, "--test", "0.2", "-o", tmp_path / "model.npz")
    ratings = lasgd.read_ratings(path)
    users, items, _ = ratings.triples()
    expected = lasgd.SGD().fit(ratings).predict(users, items)
    assert np.array_equal(lasgd.load(tmp_path / "model.npz").predict(users, items), expected)


@pytest.mark.parametrize(("flags", "ndcg", "seen_count"), [("", 0.086, "21,991"), ("--no-values", 0.091, "22,498")])
def test_a_shop_export_is_fitted_and_tested_by_time(real_data, flags, ndcg, seen_count, capfd):
    # The expected values are from a split, a merge and an NDCG in pandas.
    path = real_data / "online-retail/invoices.csv.gz"
    assert main(f"fit {path} --method implicit --test 0.2 --split time {flags}".split()) == 0
    output = capfd.readouterr()
    assert "skipped 135,080 rows with no user id" in output.err
    assert float(re.search(r"NDCG@20 +(\S+)", output.out)[1]) == pytest.approx(ndcg, abs=0.003)
    assert f"{seen_count} relevant test pairs" in output.out


@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS(), lasgd.ImplicitALS()], ids=repr)
def test_the_neighbors_of_popular_items_are_seldom_rare_items(real_data, trainer):
    ratings = lasgd.read_ratings(real_data / "movietweetings-100k/ratings.dat")
    degrees = pd.Series(ratings.triples()[1]).value_counts()
    neighbors = trainer.fit(ratings).similar_items(degrees.index[:100])[0]
    assert (degrees[neighbors.ravel()] <= 5).mean() <= 0.05


def test_a_shop_export_has_its_returns_netted(real_data):
    path = real_data / "online-retail/invoices.csv.gz"
    totals = pd.read_csv(path).groupby(["CustomerID", "StockCode"])["Quantity"].sum()
    with pytest.warns(UserWarning, match="skipped"):
        ratings = lasgd.read_ratings(path, duplicates="sum")
    assert totals.min() < 0
    assert np.array_equal(ratings.values, totals.clip(0))


@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()], ids=repr)
def test_defaults_learn_the_signs_of_the_binary_demo_of_libmf(real_data, trainer):
    train, test = (lasgd.read_ratings(real_data / f"libmf-demo/binary_matrix.{part}.txt") for part in ("tr", "te"))
    users, items, signs = test.triples()
    assert np.mean(np.sign(trainer.fit(train).predict(users, items)) == signs) > 0.8


@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()], ids=repr)
def test_one_wrong_rating_does_not_spoil_a_model_of_ml_100k(real_data, trainer):
    train, test = load_split(real_data, "ml-100k")
    users, items, values = train.triples()
    assert trainer.fit(lasgd.Ratings(users, items, [7777, *values[1:]])).evaluate(test).rmse < 0.901
