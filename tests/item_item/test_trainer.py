import numpy as np
import pytest
from neighbors.neighbor_references import limit_pairs
from support import generate_clustered_events, get_parameter_bytes, predict_all_pairs

import lasgd
from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.neighbors.regression import NeighborRegression


@pytest.fixture(scope="module")
def events():
    return lasgd.Ratings(*generate_clustered_events())


@pytest.fixture(scope="module")
def model(events):
    return lasgd.ItemItem().fit(events)


def test_with_every_item_as_a_neighbor_the_weights_are_the_positive_ones_of_ease():
    # Every user has 5 items, so all users have the same weight.
    matrix = np.random.default_rng(0).permuted(np.tile(np.arange(12) < 5, (200, 1)), axis=1).astype(float)
    matrix[:100] = np.arange(12) < 5
    model = lasgd.ItemItem(regularization=7, degree_regularization=0).fit(lasgd.Ratings(*matrix.nonzero()))
    inverse = np.linalg.inv(matrix.T @ matrix + 7 * np.eye(12))
    np.testing.assert_allclose(predict_all_pairs(model), matrix @ (-inverse / inverse.diagonal()).clip(0), atol=1e-4)


def test_lists_and_neighbors_stay_in_the_planted_group(model):
    for find, ids in (
        (model.recommend, model.user_ids),
        (model.similar_items, model.item_ids),
        (model.similar_users, model.user_ids),
    ):
        assert (find(ids, 3)[0] % 10 == ids[:, None] % 10).mean() > 0.95


def test_similar_lists_have_only_ids_that_co_occur():
    model = lasgd.ItemItem().fit(lasgd.Ratings([1, 1, 2, 2, 3], list("abbcd")))
    assert model.similar_items(["a", "b", "d"], 3)[0].tolist() == [["b", None, None], ["a", "c", None], [None] * 3]
    assert (model.similar_users(1)[0].tolist(), model.similar_users(3)[0].tolist()) == ([2], [])


def test_popularity_orders_the_items_that_no_edge_reaches():
    model = lasgd.ItemItem().fit(lasgd.Ratings([1, 2, 2, 3, 4, 5, 6], list("aabcddd")))
    assert model.recommend(1)[0].tolist() == ["b", "d", "c"]


def test_a_fit_is_one_epoch_that_no_seed_changes(events, model):
    assert [epoch.number for epoch in model.history] == [1]
    assert get_parameter_bytes(lasgd.ItemItem(seed=1).fit(events)) == get_parameter_bytes(model)


def test_a_finished_checkpoint_restores_the_model_without_solving(events, model, tmp_path, monkeypatch):
    lasgd.ItemItem().fit(events, checkpoint=tmp_path / "checkpoint")
    monkeypatch.delattr(NeighborRegression, "solve")
    resumed = lasgd.ItemItem().fit(events, checkpoint=tmp_path / "checkpoint")
    assert get_parameter_bytes(resumed) == get_parameter_bytes(model)


def test_a_warm_start_is_refused(events, model):
    with pytest.raises(ValueError, match="cannot continue from start="):
        lasgd.ItemItem().fit(events, start=model)


def test_the_model_has_no_factors(events, model):
    for use_factors in (lambda: model.item_factors, lambda: lasgd.Recommender().fit(events, start=model)):
        with pytest.raises(TypeError, match="model with factors"):
            use_factors()


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[("neighbors", value) for value in (0, 10**6, 1.5)],
        *[(name, value) for name in ("regularization", "degree_regularization") for value in (-1, np.nan, "1")],
        ("epochs", 2),
        ("values", "stars"),
    ],
)
def test_an_invalid_option_is_named(option, value):
    with pytest.raises((ValueError, TypeError), match=f"^{option} must be"):
        lasgd.ItemItem(**{option: value})


def count_work(size, monkeypatch):
    """The operations of a fit, all lists and similar users, if user 0 has every item and every user has item 0."""
    others, zeros, counts = np.arange(1, size), np.zeros(size - 1, int), []
    select_neighbors = Cooccurrence.select_neighbors

    def count_pairs(cooccurrence, *arguments):
        counts.append(np.square(cooccurrence.by_row.row_degrees, dtype=float).sum())
        return select_neighbors(cooccurrence, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Cooccurrence, "select_neighbors", count_pairs)
        users, items = np.concatenate([[[0], [0]], [zeros, others], [others, zeros], [others, others]], axis=1)
        model = lasgd.ItemItem(neighbors=4).fit(lasgd.Ratings(users, items))
        model.similar_users(0)
    edge_counts = model._contents.ranking_scorer.graph.pattern.row_degrees
    return np.array([sum(counts), edge_counts.sum(), edge_counts[items].sum()])


def test_a_user_with_every_item_and_an_item_of_every_user_give_linear_work(monkeypatch):
    limit_pairs(monkeypatch, 50)
    small, large = (count_work(size, monkeypatch) for size in (1000, 4000))
    assert (large < 6 * small).all()
