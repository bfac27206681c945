import numpy as np
import pytest
from support import generate_positive_triples

import lasgd


@pytest.mark.parametrize(
    "trainer",
    [lasgd.ALS(regularization=0.01), lasgd.ALS.textbook(factors=8), lasgd.ImplicitALS(solver="cholesky")],
    ids=repr,
)
def test_refreshing_the_items_reproduces_the_last_half_epoch(trainer):
    model = trainer.fit(ratings := lasgd.Ratings(*generate_positive_triples()))
    refreshed = model.with_items(ratings)
    np.testing.assert_allclose(refreshed.item_factors, model.item_factors, atol=2e-4)
    np.testing.assert_allclose(refreshed.item_biases, model.item_biases, atol=2e-4)


def test_a_user_of_an_sgd_model_is_the_documented_ridge_regression(ratings):
    model = lasgd.SGD(factors=10, regularization=0.03).fit(ratings)
    values, scale = np.array([5, 1, 4, 2]), ratings.values.std(dtype=float)
    extended = model.with_users(lasgd.Ratings([-1] * 4, model.item_ids[:4], values))
    design = np.column_stack([model.item_factors[:4] / np.sqrt(scale), np.ones(4)])
    penalties = np.diag([0.03 * 4 + 6] * 10 + [model._factor_scorer.users.objective.bias_penalty])
    targets = (values - model.mean - model.item_biases[:4]) / scale
    solution = np.linalg.solve(design.T @ design + penalties, design.T @ targets)
    np.testing.assert_allclose(extended.user_factors[0], solution[:-1] * np.sqrt(scale), atol=1e-5)
    np.testing.assert_allclose(extended.user_biases[0], solution[-1] * scale, atol=1e-5)


@pytest.fixture(scope="module", params=[lasgd.SGD(factors=10), lasgd.ALS(factors=10), lasgd.ALS.textbook()], ids=repr)
def five_star_model(request):
    users, items, values = generate_positive_triples()
    return request.param.fit(lasgd.Ratings(users, items, values.round().clip(1, 5)))


@pytest.mark.parametrize("value", [-3, 8, 100])
def test_values_outside_the_training_range_are_fitted_and_predicted(five_star_model, value, tmp_path):
    users, items = five_star_model.user_ids[:50], five_star_model.item_ids[:50]
    new_user, new_item = lasgd.Ratings([-1] * 50, items, [value] * 50), lasgd.Ratings(users, [-1] * 50, [value] * 50)
    for model, ratings in (
        (five_star_model.with_users(new_user), new_user),
        (five_star_model.with_items(new_item), new_item),
    ):
        model.save(tmp_path / "model.npz")
        predictions = model.predict(*ratings.triples()[:2])
        assert predictions.mean() == pytest.approx(value, rel=0.15)
        assert np.array_equal(lasgd.load(tmp_path / "model.npz").predict(*ratings.triples()[:2]), predictions)


def test_an_isolated_outlier_is_clipped_with_a_warning(model):
    items, values = model.item_ids[:50], np.full(50, 3.0)
    values[0] = 7777
    with pytest.warns(UserWarning, match="clipped 1 of 50 ratings"):
        extended = model.with_users(lasgd.Ratings([-1] * 50, items, values))
    assert extended.predict([-1] * 49, items[1:]).mean() == pytest.approx(3, abs=0.3)
