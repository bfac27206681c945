import pickle

import numpy as np
import pandas as pd
import pytest
from support import generate_triples, list_triples

import lasgd
from lasgd import Ratings


@pytest.mark.parametrize("by", ["random", "user", "time"])
def test_a_split_partitions_the_ratings_independently_of_input_order(by):
    users, items, values = generate_triples()
    times = users * items % 50
    ratings = Ratings(users, items, values, times=times)
    train, test = ratings.split(0.25, by=by)
    assert sorted(list_triples(train) + list_triples(test)) == list_triples(ratings)
    test_counts = [np.count_nonzero(times >= start) for start in range(50)] if by == "time" else [2250]
    assert len(test) == pytest.approx(min(test_counts, key=lambda count: abs(count - 2250)), abs=int(by == "user"))
    assert list_triples(
        Ratings(users[::-1], items[::-1], values[::-1], times=times[::-1]).split(0.25, by=by)[1]
    ) == list_triples(test)
    assert (list_triples(ratings.split(0.25, by=by, seed=1)[1]) == list_triples(test)) == (by == "time")
    if by == "time":
        assert train.times.max() < test.times.min()
    if by == "user":
        assert train._pattern.row_degrees.all()
        assert np.abs(test._pattern.row_degrees - 0.25 * ratings._pattern.row_degrees).max() < 1


def test_a_random_split_is_uniform_over_the_ids():
    test = Ratings(np.arange(100_000), np.zeros(100_000, int)).split(0.2)[1]
    np.testing.assert_allclose(np.bincount(test.triples()[0] // 10_000), 2000, rtol=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"test": 20}, "below 1"), ({"test": 0}, "above 0"), ({"test": 1e-9}, "empty"), ({"by": "time"}, "with times")],
)
def test_an_invalid_split_raises_an_error_with_the_reason(ratings, options, message):
    with pytest.raises(ValueError, match=message):
        ratings.split(**options)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_large_split_has_the_exact_fraction_and_keeps_the_columns_aligned(threads, monkeypatch):
    cells = np.random.default_rng(0).choice(10**7, 100_001, replace=False)
    ratings = lasgd.Ratings(cells // 1000, cells % 1000, cells, times=cells)
    expected = ratings.split(0.3)[1].values
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    subsets = ratings.split(0.3)
    assert [len(subset) for subset in subsets] == [70_001, 30_000]
    assert np.array_equal(subsets[1].values, expected)
    assert np.array_equal(np.sort(np.concatenate([subset.values for subset in subsets])), np.sort(cells))
    for subset in subsets:
        users, items, values = subset.triples()
        assert np.array_equal([users * 1000 + items, subset.times], [values, values])


@pytest.mark.parametrize("degree", [2, 3, 7])
def test_a_split_by_user_holds_out_the_fraction_whatever_the_degree(degree):
    ratings = Ratings(*np.divmod(np.arange(1000 * degree), degree))
    first, second = (ratings.split(0.2, by="user", seed=seed)[1]._pattern.row_degrees for seed in (0, 1))
    assert first.sum() == second.sum() == 200 * degree
    assert set(first) == {degree // 5, degree // 5 + 1}
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


def test_a_split_by_user_leaves_each_user_a_rating():
    train, _ = Ratings([1, 2, 2, 3, 3, 3], range(6)).split(0.99, by="user")
    assert train.triples()[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("fraction", "expected"), [(0.1, 2), (0.4, 2), (0.5, 7), (0.9, 7)])
def test_a_split_by_time_never_separates_equal_times(fraction, expected):
    ratings = Ratings([1] * 10, range(10), times=[1] * 3 + [2] * 5 + [3] * 2)
    assert len(ratings.split(fraction, by="time")[1]) == expected


def test_a_split_by_time_is_refused_if_all_times_are_equal():
    with pytest.raises(ValueError, match="all 4 ratings have the same"):
        Ratings([1] * 4, range(4), times=[7] * 4).split(0.5, by="time")


def generate_purchases(size=3000):
    """Events with distinct times, of which many duplicate a pair and some are returns."""
    random = np.random.default_rng(0)
    columns = {"user": random.integers(60, size=size), "item": random.integers(40, size=size)}
    times = np.datetime64("2020-01-01", "s") + random.permutation(size).astype("timedelta64[s]")
    return pd.DataFrame(columns | {"quantity": random.integers(-3, 9, size), "time": times})


def assert_merged(ratings, events, policy):
    pairs = events.sort_values("time").groupby(["user", "item"])
    values = pairs["quantity"].agg(policy).clip(0 if policy == "sum" else None).astype(np.float32)
    assert list_triples(ratings) == [(*pair, value) for pair, value in values.items()]
    assert np.array_equal(ratings.times, pairs["time"].agg("first" if policy == "first" else "last"))


@pytest.mark.parametrize("policy", ["sum", "last", "first", "mean", "max"])
@pytest.mark.parametrize(("threads", "step"), [("1", 1), ("3", -1)])
def test_a_split_by_time_splits_the_events_and_then_merges_each_set(policy, threads, step, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    events = generate_purchases()
    ratings = pickle.loads(pickle.dumps(Ratings.from_frame(events[::step], duplicates=policy)))
    train, test = ratings.split(0.2, by="time")
    inner_train, validation = train.split(0.25, by="time")
    by_time = events.sort_values("time")
    assert_merged(ratings, events, policy)
    assert_merged(train, by_time[:2400], policy)
    assert_merged(test, by_time[2400:], policy)
    assert_merged(inner_train, by_time[:1800], policy)
    assert_merged(validation, by_time[1800:2400], policy)


@pytest.mark.parametrize("by", ["random", "user"])
def test_a_subset_of_the_pairs_keeps_their_events(by):
    events = generate_purchases()
    subset = Ratings.from_frame(events, duplicates="sum").split(0.5, by=by)[1]
    by_time = events.merge(pd.DataFrame(dict(zip(["user", "item"], subset.triples(), strict=False)))).sort_values(
        "time"
    )
    train, test = subset.split(300 / len(by_time), by="time")
    assert_merged(train, by_time[:-300], "sum")
    assert_merged(test, by_time[-300:], "sum")


def test_a_period_may_have_no_duplicated_pair():
    train, test = Ratings([1, 1, 2], [5, 5, 5], times=[1, 2, 3], duplicates="sum").split(0.3, by="time")
    assert (list_triples(train), list_triples(test)) == ([(1, 5, 2)], [(2, 5, 1)])
    assert test._duplicate_events is None


def test_only_the_events_of_duplicated_pairs_with_times_are_retained():
    assert Ratings([1, 1], [5, 5], duplicates="sum")._duplicate_events is None
    assert Ratings([1, 2], [5, 5], times=[1, 2])._duplicate_events is None
    assert Ratings([1, 2, 1], [5] * 3, times=[3, 2, 1], duplicates="sum")._duplicate_events.times.tolist() == [1, 3]
