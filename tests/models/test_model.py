import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lasgd


def test_predict_accepts_ids_of_any_type_and_broadcasts_a_single_id(model):
    users, items = model.user_ids[:4], model.item_ids[:4]
    expected = model.predict(users, items)
    assert expected.dtype == np.float32
    assert np.array_equal(model.predict(users.astype(str), items.astype(float).tolist()), expected)
    assert np.array_equal(model.predict(users[0], items), model.predict([users[0]] * 4, items))
    assert np.array_equal(model.predict(users, items[0]), model.predict(users, [items[0]] * 4))
    assert model.predict(str(users[1]), items[1]) == expected[1]
    with pytest.raises(ValueError, match="4 users and 3 items"):
        model.predict(users, items[:3])


def test_factors_are_contiguous_read_only_matrices_even_after_pickling(model):
    for factors in (model.user_factors, pickle.loads(pickle.dumps(model)).user_factors):
        assert factors.shape == (len(model.user_ids), 10)
        assert factors.flags.c_contiguous
        assert not factors.flags.writeable


@pytest.mark.parametrize("items", [[10, 20, 30, 10], ["a", "b", "c", "a"]])
def test_a_list_with_too_few_candidates_is_shortened_or_masked(items):
    model = lasgd.SGD().fit(lasgd.Ratings([1, 1, 1, 2], items, [1, 5, 3, 2]))
    assert [len(model.recommend(user, 4)[0]) for user in (1, 2, 3)] == [0, 2, 3]
    lists, scores = model.recommend([1, 2, 3], 4)
    assert lists.shape == scores.shape == (3, 4)
    assert lists.count(axis=1).tolist() == scores.count(axis=1).tolist() == [0, 2, 3]
    assert set(lists[1].compressed()) == set(items[1:3])
    assert not set(lists.data[lists.mask]) & set(items)


def test_a_model_without_seen_items_ranks_all_items_with_a_warning(model, tmp_path):
    model.save(path := tmp_path / "model.npz", seen=False)
    with pytest.warns(UserWarning, match="do not exclude them"):
        assert np.array_equal(lasgd.load(path).recommend(3), model.recommend(3, include_seen=True))


@pytest.mark.parametrize("n", [0, -1, 2.5, "3", 10**15])
def test_an_invalid_list_length_is_named(model, n):
    with pytest.raises((ValueError, TypeError), match=r"n must be|lower n"):
        model.recommend([1, 2], n)


def test_python_threads_can_query_a_model_while_its_indexes_are_built(model):
    def run_queries(model):
        results = model.recommend(model.user_ids), model.recommend(-1, exclude=[3]), model.similar_items(5)
        return [array.tolist() for result in results for array in result]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run_queries, [pickle.loads(pickle.dumps(model))] * 24)) == [run_queries(model)] * 24


def test_a_few_results_from_many_text_ids_are_decoded_alone():
    items = ["", *(f"é{number}" for number in range(20_000))]
    events = lasgd.Ratings(np.arange(2 * len(items)) % 7, items * 2)
    model = pickle.loads(pickle.dumps(lasgd.ImplicitALS(factors=2, epochs=1).fit(events)))

    def run_queries():
        single = model.recommend(0, 4)[0]
        several = model.recommend([1, 2], 4, allow=["", "é1", "é2"], include_seen=True)[0]
        return single.dtype, single.tolist(), several.data.tolist(), several.mask.tolist()

    actual = run_queries()
    assert "array" not in vars(model._contents.items.id_map)
    assert model.item_ids.tolist() == sorted(items)
    assert actual == run_queries()
    assert set(actual[2][0]) == {"", "é1", "é2", None}
