"""Long rows are split into segments that depend on the data alone."""

import numpy as np
import pytest

import lasgd
from lasgd.solve import segments
from lasgd.solve.order import DegreeOrder
from lasgd.solve.rows import SparseRows

USER_COUNT = 20_000


def create_rows(degrees, column_count, has_sorted_columns=True):
    return SparseRows(DegreeOrder(np.array(degrees, np.int32)), column_count, has_sorted_columns=has_sorted_columns)


@pytest.fixture(scope="module")
def skewed_ratings():
    """Every user rates item 0, and about a fifth of the 100 other items."""
    random = np.random.default_rng(0)
    users, items = (random.random((USER_COUNT, 101)) < np.append(1, np.linspace(0.1, 0.3, 100))).nonzero()
    values = 3 + np.sin(users) * np.cos(items) + random.uniform(-1, 1, len(users))
    return lasgd.Ratings(users, items, values)


def test_only_rows_above_the_segment_size_are_split_into_equal_segments():
    actual = segments.create_segments(create_rows([8192, 20_000, 5, 8194], 20_000), 4, 16, can_interleave=False)
    assert actual.rows.tolist() == [0, 0, 0, 1, 1]
    assert actual.offsets.tolist() == [0, 6666, 13_333, 20_000, 24_097, 28_194]
    assert segments.create_segments(create_rows([8192, 5], 20_000), 4, 16, can_interleave=False) is None


@pytest.mark.parametrize(
    ("column_count", "factor_count", "has_sorted_columns", "is_expected"),
    [(20_000, 256, True, True), (20_000, 256, False, False), (20_000, 64, True, False), (50_000, 256, True, False)],
)
def test_rows_are_interleaved_only_if_they_share_sorted_columns_that_exceed_the_cache(
    column_count, factor_count, has_sorted_columns, is_expected
):
    rows = create_rows([4000] * 100, column_count, has_sorted_columns)
    assert (segments.create_segments(rows, factor_count, 16, can_interleave=True) is not None) == is_expected


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("trainer_class", [lasgd.ALS, lasgd.ImplicitALS])
def test_segments_change_only_the_rounding_and_threads_change_nothing(
    skewed_ratings, trainer_class, solver, monkeypatch
):
    monkeypatch.setattr(segments, "_MAX_CACHED_FLOATS", 0)

    def fit_model(threads):
        model = trainer_class(factors=5, epochs=2, solver=solver, threads=threads).fit(skewed_ratings)
        return model.predict(*skewed_ratings.triples()[:2]), model.history[-1].train_rmse

    predictions, rmse = fit_model(1)
    threaded_predictions, threaded_rmse = fit_model(3)
    np.testing.assert_array_equal(threaded_predictions, predictions)
    assert threaded_rmse == rmse
    monkeypatch.setattr("lasgd.solve.solver.create_segments", lambda *_, **__: None)
    unsplit_predictions, unsplit_rmse = fit_model(1)
    np.testing.assert_allclose(predictions, unsplit_predictions, atol=1e-3)
    assert rmse == pytest.approx(unsplit_rmse, rel=1e-5)
    assert (predictions != unsplit_predictions).any()


@pytest.mark.parametrize("trainer_class", [lasgd.ALS, lasgd.ImplicitALS])
def test_a_fold_in_of_a_segmented_row_matches_that_of_the_whole_row(skewed_ratings, trainer_class, monkeypatch):
    model = trainer_class(factors=5, epochs=2).fit(skewed_ratings)
    new_item = lasgd.Ratings(np.arange(USER_COUNT), np.full(USER_COUNT, 500), 3 + np.sin(np.arange(USER_COUNT)))
    actual = model.with_items(new_item).item_factors[-1]
    monkeypatch.setattr("lasgd.solve.solver.create_segments", lambda *_, **__: None)
    expected = model.with_items(new_item).item_factors[-1]
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
    assert (actual != expected).any()
