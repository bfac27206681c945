from dataclasses import replace

import numpy as np
import pytest
from recommender.planted_events import NEW_ITEMS, OLD_ITEMS, create_events, generate_timed_events, get_scorer
from support import get_parameter_bytes, predict_all_pairs

import lasgd
from lasgd.models.lists.blend import MAX_WEIGHT, WEIGHT_NAMES

TRAINER = lasgd.Recommender(factors=16)


@pytest.fixture(scope="module")
def columns():
    return generate_timed_events()


@pytest.fixture(scope="module")
def events(columns):
    return create_events(*columns)


@pytest.fixture(scope="module")
def model(events):
    return TRAINER.fit(events)


def to_dates(times):
    return np.datetime64("2020-01-01T00:00:00") + times.astype("timedelta64[h]")


def replace_times(times, step, value):
    return np.where(np.arange(len(times)) % step == 0, value, times)


def uses_times(model):
    return get_scorer(model).describe_choices()["times"] != "not used"


def test_lists_beat_popularity_and_implicit_als_where_items_have_both_local_and_global_structure():
    # A user's items are near two random points of a ring, and some items are more popular everywhere.
    random = np.random.default_rng(0)
    distances = np.abs((np.arange(1800) - random.integers(1800, size=(2, 1200, 1)) + 900) % 1800 - 900).min(axis=0)
    probabilities = (0.6 * (distances < 3) + 0.0005) * random.lognormal(0, 0.7, 1800)
    train, test = lasgd.Ratings(*np.nonzero(random.random(distances.shape) < probabilities)).split()
    popularity = lasgd.ItemItem(regularization=1e30)
    actual, *baselines = (
        trainer.fit(train).evaluate_ranking(test).ndcg for trainer in (TRAINER, lasgd.ImplicitALS(), popularity)
    )
    assert actual > baselines[0] > 2 * baselines[1]


def test_times_improve_the_lists_of_a_later_period(events):
    train, test = events.split(0.1, by="time")
    actual, timeless = (
        replace(TRAINER, use_times=value).fit(train).evaluate_ranking(test).ndcg for value in (None, False)
    )
    assert actual > 1.1 * timeless


@pytest.mark.parametrize("by", ["random", "time"])
def test_the_search_corrects_default_weights_that_do_not_suit_the_data(events, by, monkeypatch):
    weights = dict.fromkeys(WEIGHT_NAMES, 0.0) | {"factors": 0.3, "popularity": -0.5, "medium_trend": -0.5}
    monkeypatch.setattr("lasgd.recommender.trainer.get_default_weights", lambda has_times: weights)
    train, test = events.split(0.1, by=by)
    actual, default = (replace(TRAINER, weights=value).fit(train).evaluate_ranking(test).ndcg for value in (None, {}))
    assert actual > 1.08 * default


@pytest.mark.parametrize("use_times", [False, True])
def test_the_weights_that_a_model_shows_give_the_same_model_without_a_search(events, use_times, monkeypatch):
    expected = replace(TRAINER, use_times=use_times).fit(events)
    pairs = (pair.split("=") for pair in get_scorer(expected).describe_choices()["weights"].split(","))
    monkeypatch.delattr("lasgd.recommender.trainer.create_holdout")
    actual = replace(TRAINER, use_times=use_times, weights={name: float(text) for name, text in pairs}).fit(events)
    assert get_parameter_bytes(actual) == get_parameter_bytes(expected)
    assert np.array_equal(*(model.recommend(model.user_ids, include_seen=True) for model in (actual, expected)))


@pytest.mark.parametrize(
    "convert_times",
    [
        lambda times: times,
        lambda times: times / 7 - 500,
        to_dates,
        lambda times: replace_times(to_dates(times), 50, np.datetime64("NaT", "s")),
        lambda times: replace_times(times, 50, np.nan),
        lambda times: replace_times(to_dates(times), 10**6, np.datetime64("9999-12-31T00")),
        lambda times: replace_times(times + 10**9, 10**6, 0),
    ],
    ids=["integers", "floats", "dates", "missing dates", "missing numbers", "one late date", "one early time"],
)
def test_lists_follow_the_trend_and_repeat_favorites(columns, convert_times):
    users, items, times = columns
    events = create_events(users, items, convert_times(times))
    model = TRAINER.fit(events)
    lists = model.recommend(model.user_ids)[0]
    assert np.isin(lists, NEW_ITEMS).sum() > 5 * np.isin(lists, OLD_ITEMS).sum()
    assert np.isin(model.recommend("unknown")[0], NEW_ITEMS).mean() >= 0.5
    favorites = events.to_sparse().toarray().argmax(axis=1)
    assert (model.recommend(model.user_ids, 1, include_seen=True)[0][:, 0] == favorites).mean() > 0.8


def test_the_recent_items_of_a_history_count_more_than_the_old_ones(model):
    first, second = np.arange(23, 100, 10), np.arange(26, 100, 10)
    history = np.tile([*first, *second], 2)
    times = np.repeat([0, 9000, 9000, 0], len(first))
    extended = model.with_users(create_events(np.repeat([-1, -2], 2 * len(first)), history, times))
    margins = [
        extended.predict(user, second + 100).sum() - extended.predict(user, first + 100).sum() for user in (-1, -2)
    ]
    assert margins[0] > 0 > margins[1]


def test_one_user_with_very_many_events_does_not_make_an_item_popular(columns):
    repeats = np.full(3000, -1), np.full(3000, -1), np.arange(0, 9000, 3)
    model = replace(TRAINER, weights={}, epochs=1).fit(create_events(*np.hstack((columns, repeats))))
    assert -1 not in model.recommend("unknown")[0]


def test_only_the_order_of_the_times_matters(columns, model):
    users, items, times = columns
    actual = TRAINER.fit(create_events(users, items, to_dates(times**2 // 10 + times)))
    assert np.array_equal(*(each.recommend(each.user_ids, include_seen=True) for each in (actual, model)))


def test_the_thread_count_and_the_input_order_do_not_change_a_model_with_times(columns):
    # Many events share each time.
    users, items, times = columns
    first, second = (
        replace(TRAINER, threads=threads).fit(create_events(users[::step], items[::step], times[::step] // 300))
        for threads, step in ((1, 1), (3, -1))
    )
    assert get_parameter_bytes(first) == get_parameter_bytes(second)


@pytest.mark.parametrize("time", [5, np.datetime64("2020-01-01")], ids=str)
def test_equal_times_are_no_times(columns, time):
    users, items, _ = columns
    trainer, events = replace(TRAINER, weights={}), create_events(users, items, np.full(len(users), time))
    assert get_parameter_bytes(trainer.fit(events)) == get_parameter_bytes(trainer.fit(create_events(users, items)))
    with pytest.raises(ValueError, match="use_times=True requires different times"):
        replace(trainer, use_times=True).fit(events)


@pytest.mark.parametrize(
    ("early_count", "use_times"), [(1, None), (20, None), (4500, None), (8000, True), (8999, None)]
)
def test_two_distinct_times_give_lists_about_as_good_as_none(columns, early_count, use_times):
    users, items, times = columns
    is_test = (users + items) % 7 == 0
    test = create_events(users[is_test], items[is_test])
    times = (np.random.default_rng(0).permutation(times) >= early_count).astype(int)
    train = create_events(users[~is_test], items[~is_test], times[~is_test])
    actual, expected = (
        replace(TRAINER, use_times=value).fit(train).evaluate_ranking(test).ndcg for value in (use_times, False)
    )
    assert actual > 0.85 * expected


@pytest.mark.parametrize("by", ["random", "user", "time"])
def test_times_are_used_by_default_unless_the_other_part_of_a_split_is_from_the_same_period(events, by):
    train, trainer = events.split(by=by)[0], replace(TRAINER, weights={}, epochs=1)
    actual = [uses_times(replace(trainer, use_times=value).fit(train)) for value in (None, False, True)]
    assert actual == [by == "time", False, True]


def test_without_repeated_events_a_seen_item_has_no_repeat_score(columns):
    indices = np.unique(columns[:2], axis=1, return_index=True)[1]
    model = TRAINER.fit(create_events(*(column[indices] for column in columns)))
    assert uses_times(model)
    assert "repeat" not in get_scorer(model).describe_choices()["weights"]


def test_a_warm_start_keeps_the_factor_count_of_its_model(events, model):
    assert lasgd.Recommender(weights={}, epochs=1).fit(events, start=model).item_factors.shape[1] == 16


def test_a_checkpoint_does_not_resume_with_other_times(columns, events, tmp_path):
    users, items, times = columns
    trainer = replace(TRAINER, weights={}, epochs=1)
    trainer.fit(events, checkpoint=tmp_path / "checkpoint")
    for other_times in (None, -times):
        with pytest.raises(ValueError, match="checkpoint of another fit"):
            trainer.fit(create_events(users, items, other_times), checkpoint=tmp_path / "checkpoint")


def test_a_trainer_copies_its_weights():
    weights = {"factors": 2}
    trainer = lasgd.Recommender(weights=weights)
    weights.clear()
    assert {trainer} == {lasgd.Recommender(weights={"factors": 2.0})}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": 0}, "factors must be"),
        ({"neighbors": 0}, "neighbors must be"),
        ({"regularization": -1}, "regularization must be"),
        ({"values": "stars"}, "values must be"),
        ({"use_times": "yes"}, "use_times must be"),
        *[({"half_life": value}, "half_life must be") for value in (0, np.nan, "1")],
        ({"weights": [1]}, "weights must be"),
        ({"weights": {"factor": 1}}, "a name in weights must be"),
        *[({"weights": {"factors": value}}, "the weight factors must be") for value in (np.nan, 1e9, "1")],
    ],
    ids=str,
)
def test_an_invalid_option_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=f"^{message}"):
        lasgd.Recommender(**options)


@pytest.mark.parametrize("weight", [-MAX_WEIGHT, 0, MAX_WEIGHT])
@pytest.mark.parametrize("half_life", [5e-324, 1e300])
def test_extreme_options_give_finite_scores(events, weight, half_life):
    model = replace(TRAINER, epochs=1, half_life=half_life, weights=dict.fromkeys(WEIGHT_NAMES, weight)).fit(events)
    scores = predict_all_pairs(model)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(model.recommend(model.user_ids, 1, include_seen=True)[1][:, 0], scores.max(axis=1), 1e-4)
