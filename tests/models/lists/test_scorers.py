"""What the scorers of `ItemItem` and `Recommender` promise, on events with times and repeats."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.fold_in_helpers import get_seen_pairs, parametrize_axes
from neighbors.neighbor_references import assert_top_k
from recommender.planted_events import create_events, generate_timed_events
from support import get_parameter_bytes, ignore_missing_overlap, parametrize_list_trainers, predict_all_pairs

import lasgd
from lasgd.data.axes import USER_AXIS

pytestmark = parametrize_list_trainers


@pytest.fixture(scope="module")
def columns():
    return generate_timed_events(120, 3000)


@pytest.fixture(scope="module")
def model(create_trainer, columns):
    return create_trainer().fit(create_events(*columns))


def add_ids(model, axis, ratings):
    return model.with_users(ratings) if axis == USER_AXIS else model.with_items(ratings)


def assert_lists_are_exact(model, n=10, *, include_seen=False, allow=None, exclude=()):
    """Compares the lists of all users with their predictions for all items."""
    item_ids, expected = model.item_ids.tolist(), predict_all_pairs(model)
    assert np.isfinite(expected).all()
    if not include_seen:
        pairs = get_seen_pairs(model)
        expected[[[(str(user), str(item)) in pairs for item in item_ids] for user in model.user_ids]] = -np.inf
    expected[:, ~np.isin(item_ids, item_ids if allow is None else allow) | np.isin(item_ids, exclude)] = -np.inf
    items, scores = model.recommend(model.user_ids, n, include_seen=include_seen, allow=allow, exclude=exclude)
    indices = {item: index for index, item in enumerate(item_ids)} | {None: -1}
    assert_top_k(np.array([[indices[item] for item in row] for row in items.tolist()]), np.asarray(scores), expected)


@pytest.mark.parametrize("include_seen", [False, True])
@pytest.mark.parametrize("n", [5, 300])
def test_filtered_lists_have_the_highest_predictions(model, n, include_seen):
    assert_lists_are_exact(model, n, include_seen=include_seen, allow=model.item_ids[::2], exclude=model.item_ids[::3])


def test_a_saved_or_pickled_model_keeps_its_times_and_repeats(model, tmp_path):
    model.save(tmp_path / "model.npz")
    new_user = create_events([-1] * 4, [3, 3, 40, 50], [10, 2900, 1500, 4000])
    for copy in (lasgd.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        actual, expected = (
            each.with_users(new_user).recommend(range(-2, 120), include_seen=True) for each in (copy, model)
        )
        assert np.array_equal(actual, expected)
        assert get_parameter_bytes(copy) == get_parameter_bytes(model)


def test_a_model_is_not_saved_without_its_histories(model, tmp_path):
    with pytest.raises(ValueError, match="seen=False"):
        model.save(tmp_path / "model.npz", seen=False)


def test_concurrent_queries_get_the_results_of_sequential_ones(model):
    def run_queries(model, user):
        results = *model.recommend(user), *model.recommend(model.user_ids[: user + 1], include_seen=True)
        results += model.predict(user, model.item_ids), *model.similar_items(3), *model.similar_users(user)
        return [array.tobytes() for array in results]

    # A copy has no cached indexes, so the threads also race to build them.
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(6) as pool:
        actual = list(pool.map(run_queries, [copy] * 60, range(60)))
    assert actual == [run_queries(model, user) for user in range(60)]


@parametrize_axes
@pytest.mark.parametrize("new_id", [-1, "15a"], ids=["integer id", "text id"])
@pytest.mark.parametrize("has_times", [False, True], ids=["no times", "times"])
@pytest.mark.parametrize("has_values", [False, True], ids=["no values", "values"])
def test_a_folded_in_copy_of_an_id_scores_like_it_and_changes_no_other_score(
    model, columns, axis, new_id, has_times, has_values
):
    original_id = 45
    *pairs, times = (column[columns[axis] == original_id] for column in columns)
    pairs[axis], values = [new_id] * len(times), np.ones(len(times)) if has_values else None
    extended = add_ids(model, axis, lasgd.Ratings(*pairs, values, times=times if has_times else None, duplicates="sum"))
    old_pairs = model.user_ids.repeat(len(model.item_ids)), np.tile(model.item_ids, len(model.user_ids))
    # Items that become text sort differently, so a history is summed in another order.
    tolerance = 1e-5 if axis != USER_AXIS and isinstance(new_id, str) else 0
    np.testing.assert_allclose(extended.predict(*old_pairs), model.predict(*old_pairs), tolerance, tolerance)
    if axis == USER_AXIS:
        scores = [extended.predict(user, model.item_ids) for user in (new_id, original_id)]
    else:
        # A user who has the original item has an edge from it to the copy.
        users = np.setdiff1d(model.user_ids, pairs[USER_AXIS])
        scores = [extended.predict(users, item) for item in (new_id, original_id)]
    assert np.corrcoef(scores)[0, 1] > (0.9 if has_times else 0.6)


@parametrize_axes
def test_a_model_whose_ids_became_text_gives_exact_lists_and_can_be_saved(model, axis, tmp_path):
    pairs = [[3, 3, 20, 100], [3, 3, 20, 100]]
    pairs[axis] = ["15a"] * 4
    extended = add_ids(model, axis, create_events(*pairs, [1, 2, 3, 4]))
    extended.save(tmp_path / "model.npz")
    loaded = lasgd.load(tmp_path / "model.npz")
    assert np.array_equal(predict_all_pairs(loaded), predict_all_pairs(extended))
    assert_lists_are_exact(loaded)


@parametrize_axes
def test_refreshing_an_id_replaces_its_entries_in_the_histories(model, columns, axis):
    *pairs, times = (np.append(column[columns[axis] == 45], 45) for column in columns)
    refreshed = add_ids(model, axis, create_events(*pairs, times))
    assert get_seen_pairs(refreshed) - get_seen_pairs(model) == {("45", "45")}
    assert_lists_are_exact(refreshed, 300)


@parametrize_axes
def test_an_id_whose_counts_are_zero_can_be_folded_in_beside_others(model, axis):
    pairs = [[3, 20, 3], [3, 20, 3]]
    pairs[axis] = [-1, -1, -2]
    assert_lists_are_exact(add_ids(model, axis, lasgd.Ratings(*pairs, [0, 0, 1])), 3, include_seen=True)


@st.composite
def draw_degenerate_ratings(draw):
    """A few entries on a tiny grid, with extreme values and few distinct times."""
    size, random = draw(st.integers(1, 30)), np.random.default_rng(draw(st.integers(0, 999)))
    users, items = (
        draw(st.sampled_from([np.arange(size), *random.integers([[1], [3], [8]], size=(3, size))])) for _ in range(2)
    )
    palette = draw(st.sampled_from([[1], [0], [0, 1], [1, 2, 5], [-1, 1], [1e-44, 1], [1, 3e38], [-3e38, 0, 3e38]]))
    values = random.choice(palette, size).astype(np.float32)
    values[-1] = values[-1] or 1
    times = draw(st.sampled_from([None, np.zeros(size), random.integers(3, size=size), random.normal(0, 1e300, size)]))
    return lasgd.Ratings(users, items, draw(st.sampled_from([values, None])), times=times, duplicates="max")


@ignore_missing_overlap
@settings(max_examples=40)
@given(draw_degenerate_ratings())
def test_degenerate_ratings_give_finite_exact_lists_without_a_numpy_warning(create_trainer, tmp_path_factory, ratings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lasgd.recommender.trainer._MIN_SEARCHED_PAIR_COUNT", 12)
        create_trainer().fit(ratings).save(path := tmp_path_factory.mktemp("degenerate") / "model.npz")
    model = lasgd.load(path)
    assert_lists_are_exact(model, 3)
    assert_lists_are_exact(model.with_users(ratings).with_items(ratings), 3, include_seen=True)
    for _, scores in (model.recommend(-1), model.similar_items(model.item_ids), model.similar_users(model.user_ids)):
        assert np.isfinite(np.ma.compressed(scores)).all()
