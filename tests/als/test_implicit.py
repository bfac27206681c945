import numpy as np
import pytest
from support import (
    compute_all_scores,
    generate_clustered_events,
    generate_positive_triples,
    generate_triples,
    get_parameter_bytes,
    ignore_missing_overlap,
)
from training.edge_cases import EDGE_CASES

import lasgd

parametrize_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


@pytest.mark.parametrize("scaling", ["log", "linear"])
def test_it_minimizes_the_objective_of_hu_koren_and_volinsky(scaling):
    users, items = generate_clustered_events()
    events = lasgd.Ratings(users, items, np.random.default_rng(0).integers(0, 9, len(users)))
    model = lasgd.ImplicitALS(factors=12, alpha=7, regularization=3, scaling=scaling, solver="cholesky").fit(events)
    counts = events.to_sparse().toarray().astype(float)
    confidence = 1 + 7 * (counts if scaling == "linear" else np.log2(1 + counts / np.median(counts[counts > 0])))
    errors = (counts > 0) - compute_all_scores(model)
    assert np.abs((confidence * errors).T @ model.user_factors - 3 * model.item_factors).max() < 5e-3
    assert model.history[-1].train_rmse == pytest.approx(np.sqrt(np.average(errors**2, weights=confidence)), rel=1e-4)


@pytest.mark.parametrize("has_counts", [False, True])
def test_the_defaults_recover_the_communities(has_counts):
    users, items = generate_clustered_events()
    counts = np.minimum(np.random.default_rng(0).zipf(1.4, len(users)), 350_000) if has_counts else None
    train, test = lasgd.Ratings(users, items, counts).split()
    model = lasgd.ImplicitALS().fit(train)
    assert (model.recommend(model.user_ids, 5)[0] % 10 == model.user_ids[:, None] % 10).mean() > 0.95
    assert model.evaluate_ranking(test).recall > 0.7


def test_the_unit_of_the_counts_does_not_change_the_factors():
    users, items, values = generate_positive_triples()
    first, second = (lasgd.ImplicitALS().fit(lasgd.Ratings(users, items, values * unit)) for unit in (1, 4096))
    assert get_parameter_bytes(first) == get_parameter_bytes(second)


@parametrize_solvers
@pytest.mark.parametrize("regularization", [0, None])
def test_an_underdetermined_fit_stays_accurate_for_hundreds_of_epochs(solver, regularization):
    events = lasgd.Ratings(*generate_triples(6, 60, 200)[:2])
    model = lasgd.ImplicitALS(factors=40, regularization=regularization, alpha=5, epochs=400, solver=solver).fit(events)
    assert np.abs(compute_all_scores(model) - events.to_sparse().toarray()).max() < (
        0.01 if regularization == 0 else 0.9
    )


@parametrize_solvers
@pytest.mark.parametrize("case", EDGE_CASES)
@ignore_missing_overlap
def test_degenerate_events_get_scores_near_one(solver, case):
    users, items, values = EDGE_CASES[case]
    scores = lasgd.ImplicitALS(solver=solver).fit(lasgd.Ratings(users, items, np.abs(values) + 1)).predict(users, items)
    assert 0.1 < scores.mean() <= scores.max() < 3


@pytest.mark.parametrize(("values", "message"), [([3, -2], r"cannot be negative.*-2"), ([0, 0], "every value is 0")])
def test_values_that_are_not_quantities_are_rejected(values, message):
    with pytest.raises(ValueError, match=message):
        lasgd.ImplicitALS().fit(lasgd.Ratings([1, 2], [1, 1], values))


def test_events_whose_duplicates_were_dropped_are_rejected():
    with pytest.warns(UserWarning, match="duplicates="):
        purchases = lasgd.Ratings([1, 1, 2], [1, 1, 1], [3, 2, 1])
    for events in (purchases, purchases.split(0.5)[0]):
        with pytest.raises(ValueError, match="duplicates='sum'"):
            lasgd.ImplicitALS().fit(events)


@pytest.mark.parametrize(("option", "value"), [("alpha", 0), ("scaling", "root")])
def test_an_invalid_option_is_named(option, value):
    with pytest.raises(ValueError, match=f"{option} must be"):
        lasgd.ImplicitALS(**{option: value})
