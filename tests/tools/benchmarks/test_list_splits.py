from dataclasses import replace

import numpy as np
import pytest
from support import compute_all_scores

import lasgd
from benchmarks.list_splits import Split, load_published_split, load_random_split, load_time_split


def list_pairs(matrix):
    return sorted(zip(*matrix.nonzero(), strict=True))


def test_the_metrics_of_a_model_and_of_its_scores_equal_those_of_evaluate_ranking(public_data):
    split = load_published_split(public_data[0], "gowalla")
    model = lasgd.ImplicitALS(factors=8).fit(split.train)
    expected = model.evaluate_ranking(lasgd.Ratings(split.users[6000:], split.items[6000:]))
    assert len(split.test_users) == expected.users
    assert split.evaluate_model(model) == pytest.approx((expected.recall, expected.ndcg))
    scores = compute_all_scores(model)[split.test_users]
    assert split.evaluate_scores(scores) == pytest.approx((expected.recall, expected.ndcg), abs=1e-4)


def test_the_padding_of_a_short_list_is_not_a_hit():
    split = Split(np.array([0, 0, 0]), np.array([0, 1, 2]), np.array([False, True, True]))
    lists = np.array([[0, 1, *[-1] * 18]])
    assert split.evaluate_lists(lists) == pytest.approx((0.5, 1 / (np.log2(3) + 1)))


def test_a_random_split_numbers_ids_by_first_occurrence_and_drops_duplicates_first(tmp_path):
    (tmp_path / "steam").mkdir()
    lines = ["User_ID\tGame_ID\tPurchase", "9\t5\t1.0", "9\t5\t1.0", "3\t4\t1.0", "3\t5\t1.0", "9\t4\t1.0"]
    (tmp_path / "steam/game_purchase.dat").write_text("\n".join(lines))
    split = load_random_split(tmp_path, "steam")
    # The generator's first draws are 0.64, 0.27, 0.04 and 0.02.
    assert (list_pairs(split.seen), list_pairs(split.relevant)) == ([(0, 0), (1, 1)], [(0, 1), (1, 0)])


def test_the_test_users_are_a_seeded_sample_of_those_with_training_and_test_events():
    users = np.r_[0:4000, 500:4500]
    is_test = np.arange(8000) >= 4000
    split = Split(users, is_test.astype(int), is_test)
    expected = np.random.default_rng(1).choice(np.arange(500, 4000), 3000, replace=False)
    assert split.test_users.tolist() == sorted(expected)
    assert replace(split, max_user_count=None).test_users.tolist() == list(range(500, 4000))


@pytest.mark.parametrize(("include_seen", "expected"), [(False, [(0, 1)]), (True, [(0, 0), (0, 1)])])
def test_by_time_a_new_item_is_never_relevant_and_a_seen_item_only_with_include_seen(include_seen, expected):
    users, items, times = np.array([0, 1, 0, 0, 0, 0]), np.array([0, 1, 0, 1, 1, 2]), np.arange(6)
    split = Split(users, items, times >= 2, times, include_seen)
    assert list_pairs(split.relevant) == expected
    assert split.relevant.max() == 1


def test_by_time_the_trainer_gets_the_first_four_fifths_of_the_events_with_duplicates_and_times(public_data):
    train = load_time_split(public_data[0], "online-retail").train
    assert len(train) < train.values.sum() == 2000
    assert (train.has_values, train.times.max()) == (False, 10**9 + 1999)
