import numpy as np
import pytest
from support import ROOT, generate_clustered_events, run_python

import lasgd
from benchmarks.list_splits import load_random_split
from benchmarks.lists import RATIO_COLUMN, TABLES, add_peer_ratios


def test_every_data_set_has_a_row_with_the_selected_methods(run_tool, public_data):
    methods = ["popularity", "own-counts", "EASE", "ImplicitALS"]
    random_rows, published_rows, time_rows = run_tool("benchmarks.lists", public_data[0], "--methods", *methods)
    assert [row["data"] for row in random_rows] == TABLES["random"].set_names
    assert list(random_rows[0]) == ["data", "metric", "users", "popularity", "EASE", "ImplicitALS"]
    assert [row["data"] for row in time_rows if row["own-counts"]] == ["online-retail+repeats"]

    users, items = generate_clustered_events()
    train, test = (lasgd.Ratings(users[rows], items[rows]) for rows in (np.s_[:6000], np.s_[6000:]))
    expected = lasgd.ImplicitALS().fit(train).evaluate_ranking(test)
    assert [row["ImplicitALS"] for row in published_rows] == pytest.approx([expected.recall, expected.ndcg] * 2)


def test_recommender_is_compared_with_the_peers_whose_results_are_cached(run_tool, public_data, tmp_path):
    options = [
        "--sets",
        "ml-1m",
        "--methods",
        "EASE",
        "ItemItem",
        "Recommender",
        "--peer-cache",
        tmp_path / "peers.json",
    ]
    ((row, mean_row),) = run_tool("benchmarks.lists", public_data[0], *options)
    split = load_random_split(public_data[0], "ml-1m")
    for trainer in (lasgd.ItemItem(), lasgd.Recommender()):
        assert row[type(trainer).__name__] == split.evaluate_model(trainer.fit(split.train)).ndcg
    assert mean_row[RATIO_COLUMN] == row["Recommender"] / row["EASE"]
    assert str(row["EASE"]) in (tmp_path / "peers.json").read_text()


def test_the_ratio_is_to_the_best_peer_of_each_data_set():
    rows = [
        {"RP3beta": 0.1, "EASE": 0.2, "ImplicitALS": 0.9, "Recommender": 0.3},
        {"RP3beta": 0.4, "EASE": 0.2, "ImplicitALS": 0.9, "Recommender": 0.2},
    ]
    assert [row[RATIO_COLUMN] for row in add_peer_ratios(rows)] == pytest.approx([1.5, 0.5, 1])
    assert add_peer_ratios([{"Recommender": 0.3}]) == [{"Recommender": 0.3}]


def test_an_empty_selection_is_an_error(tmp_path):
    options = ["--sets", "gowalla", "--methods", "EASE"]
    process = run_python(ROOT / "tools", "benchmarks.lists", tmp_path, *options, check=False)
    assert process.returncode == 2
    assert "no table in --tables has both" in process.stderr
