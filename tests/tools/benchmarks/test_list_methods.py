from dataclasses import replace

import numpy as np
import pytest

from benchmarks.list_methods import BASELINES, PEERS, Evaluator, Peer
from benchmarks.list_splits import Split, load_published_split


@pytest.fixture
def split(public_data):
    return load_published_split(public_data[0], "gowalla")


@pytest.fixture
def evaluated_signs(monkeypatch):
    """Register the peer "mock", which is perfect with the sign 1, and return the signs that it was run with."""
    signs = []

    def compute_scores(split, threads, settings):
        signs.append(settings["sign"])
        return settings["sign"] * split.relevant[split.test_users].toarray()

    monkeypatch.setitem(PEERS, "mock", Peer(compute_scores, [{"sign": sign} for sign in (-1, 1, 0)]))
    return signs


def test_a_peer_has_the_result_of_its_best_setting(split, evaluated_signs):
    assert Evaluator(1).evaluate_method("mock", split).ndcg == pytest.approx(1)
    assert evaluated_signs == [-1, 1, 0]


def test_the_cache_holds_each_setting_for_the_same_split_only(split, evaluated_signs, tmp_path):
    path = tmp_path / "peers.json"
    assert Evaluator(1, path, max_setting_count=1).evaluate_method("mock", split).ndcg == 0
    expected = Evaluator(1, path).evaluate_method("mock", split)
    assert Evaluator(1, path).evaluate_method("mock", split) == expected
    assert evaluated_signs == [-1, 1, 0]
    Evaluator(1, path).evaluate_method("mock", replace(split, is_test=split.is_test[::-1]))
    assert evaluated_signs == [-1, 1, 0] * 2


def test_a_file_of_another_type_is_refused_as_the_cache(tmp_path):
    (path := tmp_path / "other.json").write_text('{"key": 1}')
    with pytest.raises(FileExistsError, match="cache of peer results"):
        Evaluator(1, path)


@pytest.mark.parametrize("name", PEERS)
def test_each_peer_finds_the_planted_clusters(split, name, require_peers):
    if name != "EASE":
        require_peers("irspack")
    evaluator = Evaluator(1, max_setting_count=1)
    assert evaluator.evaluate_method(name, split).ndcg > 3 * evaluator.evaluate_method("popularity", split).ndcg


def test_the_baselines_count_training_events_only():
    users, items, times = np.array([0, 0, 1, 1, 0]), np.array([0, 0, 0, 1, 1]), np.array([0, 88, 94, 100, 101])
    split = Split(users, items, times > 100, times, include_seen=True)
    assert BASELINES["popularity"](split).tolist() == [2, 1]
    assert BASELINES["recent-popularity"](split) == pytest.approx([0.75, 1], abs=1e-4)
    assert BASELINES["own-counts"](split)[0] == pytest.approx([2.375, 0.5], abs=1e-4)
