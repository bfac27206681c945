"""The SGD kernels of every instruction set against the formulas in docs/sgd.md."""

import numpy as np
import pytest
from support import generate_triples

import lasgd
from lasgd.sgd.rules import TextbookRule
from lasgd.solve.losses import ConfidenceLoss
from lasgd.solve.objective import Objective

FACTOR_COUNTS = [1, 4, 7, 10, 16, 20, 40, 50, 70, 90, 100, 128, 150, 300]
PART_COUNT = 3


pytestmark = pytest.mark.usefixtures("instruction_set")


@pytest.fixture(scope="module")
def small_ratings():
    return lasgd.Ratings(*generate_triples(40, 30, 400))


def create_initial_model(trainer, ratings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lasgd.sgd.run.run_schedule", lambda *_: None)
        return trainer.fit(ratings)


def iterate_base_sequence(ratings, plan, column_order):
    """Returns (row, column, value) in order of stratum, and then of row and column."""
    rows, columns = ratings._pattern.expand_labels(*map(np.arange, ratings.shape))
    steps = (np.argsort(column_order)[plan._columns.parts[columns]] - plan._rows.parts[rows]) % PART_COUNT
    order = np.argsort(steps, kind="stable")
    return zip(rows[order], columns[order], ratings.values[order].astype(float), strict=True)


@pytest.mark.parametrize("factors", FACTOR_COUNTS)
def test_textbook_update_matches_numpy(small_ratings, factors, monkeypatch):
    learning_rate, penalty, layout = 0.002, 0.1, lasgd.Layout(grid=(PART_COUNT, PART_COUNT))
    trainer = lasgd.SGD.textbook(
        factors=factors, epochs=2, learning_rate=learning_rate, regularization=penalty, layout=layout
    )
    initial_model, model = create_initial_model(trainer, small_ratings, monkeypatch), trainer.fit(small_ratings)
    p, q = initial_model.user_factors.astype(float), initial_model.item_factors.astype(float)
    for epoch in model.history:
        errors = []
        for user, item, value in iterate_base_sequence(
            small_ratings, layout.plan(small_ratings, factors=factors), np.arange(PART_COUNT)
        ):
            errors.append(error := value - p[user] @ q[item])
            user_descent, item_descent = error * q[item] - penalty * p[user], error * p[user] - penalty * q[item]
            p[user] += learning_rate * user_descent
            q[item] += learning_rate * item_descent
        assert epoch.train_rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-4)
    np.testing.assert_allclose(model.user_factors, p, atol=2e-5)
    np.testing.assert_allclose(model.item_factors, q, atol=2e-5)
    assert (model.mean, model.user_biases.any(), model.item_biases.any()) == (0, False, False)


@pytest.mark.parametrize("factors", FACTOR_COUNTS)
def test_default_update_matches_numpy(small_ratings, factors, monkeypatch):
    column_order, epochs, layout = np.array([2, 0, 1], np.int32), 3, lasgd.Layout(grid=(PART_COUNT, PART_COUNT))
    monkeypatch.setattr("lasgd.sgd.run.draw_permutation", lambda *_: column_order)
    trainer = lasgd.SGD(factors=factors, epochs=epochs, learning_rate=0.3, regularization=0.03, layout=layout)
    initial_model, model = create_initial_model(trainer, small_ratings, monkeypatch), trainer.fit(small_ratings)
    mean, scale = small_ratings.values.mean(dtype=float), small_ratings.values.std(dtype=float)
    embeddings = model._factor_scorer.embeddings
    vectors = [initial_model.user_factors / np.sqrt(scale), initial_model.item_factors / np.sqrt(scale)]
    biases = [np.zeros(size) for size in small_ratings.shape]
    for epoch in range(epochs):
        for user, item, value in iterate_base_sequence(
            small_ratings, layout.plan(small_ratings, factors=factors), column_order
        ):
            p, q = vectors[0][user].copy(), vectors[1][item].copy()
            error = (value - mean) / scale - biases[0][user] - biases[1][item] - p @ q
            for side, row, own_factors, other_factors in ((0, user, p, q), (1, item, q, p)):
                degree = model._factor_scorer.degrees[side][row]
                step_size = 0.3 * (1 - epoch / epochs) / np.sqrt(1 + degree / 20)
                decay = max(0, 1 - step_size * (0.03 + 6 / degree))
                bias_decay = max(0, 1 - 0.35 * step_size * embeddings[side].objective.bias_penalty / degree)
                vectors[side][row] = decay * own_factors + step_size * error * other_factors
                biases[side][row] = bias_decay * biases[side][row] + 0.35 * step_size * error
    np.testing.assert_allclose(model.user_factors, vectors[0] * np.sqrt(scale), atol=2e-5)
    np.testing.assert_allclose(model.item_factors, vectors[1] * np.sqrt(scale), atol=2e-5)
    np.testing.assert_allclose(model.user_biases, biases[0] * scale, atol=2e-5)
    np.testing.assert_allclose(model.item_biases, biases[1] * scale, atol=2e-5)


@pytest.mark.parametrize("factors", FACTOR_COUNTS)
def test_prediction_matches_numpy(small_ratings, factors):
    model = lasgd.SGD(factors=factors).fit(small_ratings)
    user, item = np.indices(small_ratings.shape).reshape(2, -1)
    products = (model.user_factors[user] * model.item_factors[item]).sum(axis=1)
    expected = model.mean + model.user_biases[user] + model.item_biases[item] + products
    predictions = model.predict(model.user_ids[user], model.item_ids[item])
    np.testing.assert_allclose(
        predictions, expected.clip(small_ratings.values.min(), small_ratings.values.max()), atol=1e-5
    )


def test_initial_textbook_factors_are_uniform_and_uncorrelated(ratings, monkeypatch):
    factors = create_initial_model(lasgd.SGD.textbook(factors=50), ratings, monkeypatch).user_factors
    counts, _ = np.histogram(factors, 10, (0, 1))
    assert counts.sum() == factors.size
    np.testing.assert_allclose(counts, factors.size / 10, rtol=0.1)
    assert np.abs(np.corrcoef(factors.T) - np.eye(50)).max() < 0.3


def test_an_objective_with_an_unsupported_loss_is_rejected(small_ratings, monkeypatch):
    objective = Objective(0.1, 0.0, loss=ConfidenceLoss(1.0, None))
    monkeypatch.setattr(TextbookRule, "create_objectives", lambda *_: (objective, objective))
    with pytest.raises(ValueError, match="loss must be one of 'squared' for SGD, got 'confidence'"):
        lasgd.SGD.textbook().fit(small_ratings)
