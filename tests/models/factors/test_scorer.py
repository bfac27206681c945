import pickle

import numpy as np
import pytest

import lasgd


def test_a_model_without_biases_predicts_the_mean_for_unknown_ids_and_ids_without_ratings():
    train = lasgd.Ratings([1, 1, 2, 2], [1, 2, 1, 2], [1, 2, 4, 5], times=[1, 1, 2, 2]).split(0.5, by="time")[0]
    assert lasgd.SGD.textbook().fit(train).predict([2, 99, 1], [1, 1, 99]).tolist() == [1.5] * 3


def test_a_user_whose_values_are_all_zero_gets_the_most_popular_unseen_items():
    events = lasgd.Ratings([1, 1, 2, 2, 3, 3, 3, 4], list("dcdcdbad"), [1, 1, 1, 1, 1, 1, 1, 0])
    model = lasgd.ImplicitALS().fit(events)
    assert model.recommend([4, 9], 3)[0].tolist() == [list("cab"), list("dca")]
    assert model.recommend([4, 1], 2)[1][1].tolist() == model.recommend(1, 2)[1].tolist()


def test_values_of_zero_are_neither_popularity_nor_evidence(tmp_path):
    events = lasgd.Ratings([1, 2, 3, 4, 1, 2, 3], list("aaaabbc"), [1, 0, 0, 0, 1, 1, 0])
    trained = lasgd.ImplicitALS().fit(events)
    trained.save(tmp_path / "model.npz")
    for model in (trained, lasgd.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(trained))):
        assert [array.tolist() for array in model.recommend("unknown")] == [list("bac"), [0.5, 0.25, 0]]
        a, b = model.item_factors[:2] / np.linalg.norm(model.item_factors[:2], axis=1, keepdims=True)
        assert model.similar_items("a", 1)[1] == pytest.approx(a @ b * np.sqrt(1 / 21 * 2 / 22), rel=1e-5)


def test_values_of_zero_are_not_popularity_after_fold_in():
    model = lasgd.ImplicitALS().fit(lasgd.Ratings([1, 1, 2], list("abb")))
    model = model.with_users(lasgd.Ratings([2, 2, 3, 3, 4, 4], list("ababab"), [0, 1, 0, 1, 0, 1]))
    model = model.with_items(lasgd.Ratings([1, 2, 3], ["c"] * 3, [1, 0, 1]))
    assert [array.tolist() for array in model.recommend("unknown")] == [list("bca"), [1, 0.5, 0.25]]


def test_the_similarities_of_an_imported_model_are_plain_cosines(tmp_path, model):
    model.save_libmf(tmp_path / "model.txt")
    imported = lasgd.load_libmf(tmp_path / "model.txt").with_users(lasgd.Ratings([999] * 3, [1, 2, 3], [1, 5, 3]))
    neighbors, scores = imported.similar_items(1)
    factors = imported.item_factors[[1, *neighbors]]
    directions = factors / np.linalg.norm(factors, axis=1, keepdims=True)
    np.testing.assert_allclose(scores, directions[1:] @ directions[0], atol=1e-5)
