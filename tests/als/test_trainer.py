import numpy as np
import pytest
from support import compute_all_scores, generate_positive_triples, generate_triples, get_parameter_bytes
from threadpoolctl import threadpool_info, threadpool_limits

import lasgd
from lasgd.als.run import ALSRun
from lasgd.data.axes import AXES, ITEM_AXIS
from lasgd.training.run import EpochResult

parametrize_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def compute_errors(model, ratings):
    return compute_all_scores(model)[ratings.to_sparse().tocoo().coords] - ratings.values


def test_the_textbook_rule_starts_from_the_item_means_and_follows_the_paper(ratings, monkeypatch):
    trainer = lasgd.ALS.textbook(factors=6, epochs=2, regularization=0.07)
    model = trainer.fit(ratings)
    monkeypatch.setattr(ALSRun, "run_epoch", lambda *_: EpochResult(1.0))
    initial_factors = trainer.fit(ratings).item_factors.astype(float)
    matrices = ratings.to_sparse(), ratings.to_sparse().T.tocsr()
    item_means = matrices[ITEM_AXIS].sum(axis=1) / np.diff(matrices[ITEM_AXIS].indptr)
    np.testing.assert_allclose(initial_factors[:, 0], item_means, rtol=1e-5)
    assert 0.09 < np.abs(initial_factors[:, 1:]).max() <= 0.1

    factors = [None, initial_factors]
    for axis in (*AXES, *AXES):
        solutions = []
        for row in matrices[axis]:
            design = factors[1 - axis][row.indices]
            solutions.append(np.linalg.solve(design.T @ design + 0.07 * row.nnz * np.eye(6), design.T @ row.data))
        factors[axis] = np.array(solutions)
    np.testing.assert_allclose(model.user_factors, factors[0], atol=1e-3)
    np.testing.assert_allclose(model.item_factors, factors[1], atol=1e-3)
    assert (model.mean, model.user_biases.any(), model.item_biases.any()) == (0, False, False)
    expected_rmse = np.sqrt(np.mean(compute_errors(model, ratings) ** 2))
    assert model.history[-1].train_rmse == pytest.approx(expected_rmse, rel=1e-5)


@parametrize_solvers
def test_the_textbook_objective_decreases_in_every_epoch(ratings, solver):
    objectives = []
    for epochs in range(1, 16):
        model = lasgd.ALS.textbook(factors=20, epochs=epochs, solver=solver).fit(ratings)
        penalty = sum(
            degrees @ np.square(embedding.factors, dtype=float).sum(axis=1)
            for embedding, degrees in zip(model._factor_scorer.embeddings, model._factor_scorer.degrees, strict=True)
        )
        objectives.append(np.square(compute_errors(model, ratings)).sum() + 0.05 * penalty)
    assert (np.diff(objectives) < 0).all()


def test_the_fit_stops_at_the_first_change_within_the_tolerance(ratings):
    errors = np.array([epoch.train_rmse for epoch in lasgd.ALS.textbook(tolerance=0.005).fit(ratings).history])
    changes = np.abs(np.diff(errors)) / errors[:-1]
    assert changes[-1] <= 0.005 < changes[:-1].min()


@parametrize_solvers
@pytest.mark.parametrize("noise", [0.02, 0.3, 2.0])
def test_learned_penalties_match_tuned_ones_at_any_noise_level(solver, noise):
    train, test = lasgd.Ratings(*generate_triples(300, 200, 30_000, noise=noise)).split()
    tuned_rmse = min(lasgd.ALS(regularization=value).fit(train).evaluate(test).rmse for value in np.logspace(-4, -1, 7))
    assert lasgd.ALS(solver=solver).fit(train).evaluate(test).rmse < 1.02 * tuned_rmse


def test_a_given_regularization_is_the_penalty_that_is_minimized(ratings):
    model = lasgd.ALS(factors=5, regularization=0.02).fit(ratings)
    item, scale = ratings.to_sparse().T.tocsr()[[7]], ratings.values.std(dtype=float)
    errors = item.data - compute_all_scores(model)[item.indices, 7]
    gradient = errors @ model.user_factors[item.indices] - scale * 0.02 * (item.nnz + 200) * model.item_factors[7]
    assert np.abs(gradient).max() < 1e-3


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1, 100), (1e-12, 0), (1e20, 0)])
def test_an_affine_transform_of_the_ratings_transforms_the_predictions(scale, offset):
    users, items, values = generate_triples()
    expected = lasgd.ALS().fit(lasgd.Ratings(users, items, values)).predict(users, items)
    actual = lasgd.ALS().fit(lasgd.Ratings(users, items, values * scale + offset)).predict(users, items)
    np.testing.assert_allclose((actual - offset) / scale, expected, atol=2e-3)


@parametrize_solvers
@pytest.mark.parametrize("create_trainer", [lasgd.ALS, lasgd.ALS.textbook])
@pytest.mark.parametrize("shape", [(5, 60, 200), (60, 5, 200), (40, 40, 1200), (1, 1, 1)])
def test_an_unregularized_underdetermined_fit_stays_exact_for_hundreds_of_epochs(create_trainer, solver, shape):
    ratings = lasgd.Ratings(*generate_triples(*shape))
    model = create_trainer(factors=50, regularization=0, epochs=400, solver=solver).fit(ratings)
    assert np.abs(compute_errors(model, ratings)).max() < 0.01
    assert max(epoch.train_rmse for epoch in model.history[100:]) < 0.01
    assert np.abs(compute_all_scores(model)).max() < 100


def test_an_overflow_of_the_textbook_rule_suggests_rescaling():
    with pytest.raises(lasgd.DivergenceError, match="rescale"):
        lasgd.ALS.textbook().fit(lasgd.Ratings([1, 2, 1], [1, 1, 2], [1e29, -1e28, 1e27]))


def test_events_without_values_are_rejected_with_a_hint():
    with pytest.raises(ValueError, match="train Recommender"):
        lasgd.ALS().fit(lasgd.Ratings([1], [2]))


@pytest.mark.parametrize("trainer_type", [lasgd.ALS, lasgd.ImplicitALS])
@pytest.mark.parametrize(("option", "value"), [("solver", "lu"), ("cg_steps", 0), ("tolerance", -1), ("factors", 5000)])
def test_an_invalid_option_is_named(trainer_type, option, value):
    with pytest.raises(ValueError, match=f"{option} must be"):
        trainer_type(**{option: value})


@pytest.mark.parametrize(
    "trainer", [lasgd.ALS(factors=200, epochs=2), lasgd.ImplicitALS(factors=200, epochs=1)], ids=repr
)
def test_the_blas_thread_count_does_not_change_the_factors_and_is_restored(trainer):
    results = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count, "blas"):
            results.append(get_parameter_bytes(trainer.fit(lasgd.Ratings(*generate_positive_triples()))))
            assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {thread_count}
    assert results[0] == results[1]
