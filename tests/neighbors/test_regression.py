import numpy as np
import pytest
from neighbors.neighbor_references import (
    create_cooccurrence,
    generate_strengths,
    get_weighted_groups,
    limit_pairs,
    to_dense,
)

from lasgd.neighbors import regression as regression_module
from lasgd.neighbors.graph import NeighborGraph
from lasgd.neighbors.regression import NeighborRegression, RegressionOptions

OPTIONS = RegressionOptions(neighbors=37, regularization=2.0, degree_regularization=0.3)


def solve_edges(strengths, options=OPTIONS, threads=1, targets=None):
    regression = NeighborRegression(create_cooccurrence(strengths, threads), options, targets)
    return regression.create_edges(regression.solve())


def to_matrices(edges, item_count):
    graph = NeighborGraph.from_edges(edges, item_count)
    return to_dense(graph.pattern, graph.weights), to_dense(graph.pattern, graph.cosines)


def assert_regressions_are_solved(strengths, options=OPTIONS):
    """Returns the size of each system."""
    cooccurrence = create_cooccurrence(strengths, 2)
    regression, groups = NeighborRegression(cooccurrence, options), get_weighted_groups(cooccurrence)
    edges = regression.create_edges(weights := regression.solve())
    gram, totals, expected = groups.T @ groups, strengths.sum(axis=0), np.zeros((strengths.shape[1],) * 2)
    penalized = gram + np.diag(options.regularization + options.degree_regularization * totals)
    for target in range(len(gram)):
        sources = edges.sources[edges.targets == target]
        expected[sources, target] = np.linalg.solve(penalized[np.ix_(sources, sources)], gram[sources, target])
    pairs = edges.sources, edges.targets
    assert (edges.sources != edges.targets).all()
    np.testing.assert_allclose(weights, expected[pairs], atol=2e-5)
    np.testing.assert_allclose(edges.weights, expected[pairs].clip(0), atol=2e-5)
    np.testing.assert_allclose(edges.cosines, gram[pairs] / np.sqrt(np.outer(totals, totals)[pairs]), rtol=1e-5)
    assert regression.compute_loss(weights) == pytest.approx(np.square(groups - groups @ expected).sum(), rel=1e-4)
    return np.bincount(edges.targets, minlength=len(gram))


def test_systems_of_mixed_sizes_are_solved_exactly(instruction_set):
    sizes = assert_regressions_are_solved(generate_strengths(90, 131, 0.04))
    assert (sizes.min(), sizes.max()) == (0, OPTIONS.neighbors)
    assert len(set(sizes)) > 15


@pytest.mark.parametrize("neighbors", [1, 2, 4, 7, 8, 9, 16, 17, 33, 100])
def test_systems_of_any_size_are_solved_exactly(instruction_set, neighbors):
    sizes = assert_regressions_are_solved(generate_strengths(60, 67, 0.4), OPTIONS._replace(neighbors=neighbors))
    assert sizes.max() == min(neighbors, 66)


def test_a_very_sparse_matrix_is_solved_exactly(instruction_set):
    assert assert_regressions_are_solved(generate_strengths(150, 500, 0.004)).any()


def test_long_histories_are_solved_as_their_groups(instruction_set, monkeypatch):
    limit_pairs(monkeypatch, 30)
    strengths = generate_strengths(40, 209, 0.05)
    strengths[[3, 20]] = [[1], [0.5]]
    assert_regressions_are_solved(strengths, OPTIONS._replace(neighbors=5))


@pytest.mark.parametrize("batch_size", [1, 5000])
def test_batches_and_threads_do_not_change_the_weights(instruction_set, batch_size, monkeypatch):
    strengths = generate_strengths(90, 131, 0.06)
    expected = solve_edges(strengths)
    monkeypatch.setattr(regression_module, "_MIN_BATCH_FLOATS", batch_size)
    monkeypatch.setattr(regression_module, "_BATCH_FLOATS_PER_EVENT", 0)
    assert np.array_equal(solve_edges(strengths, threads=3), expected)


def test_a_subset_of_the_targets_gets_the_edges_that_it_gets_among_all():
    strengths, targets = generate_strengths(90, 60, 0.1), np.int32([41, 3, 17])
    expected = np.multiply(to_matrices(solve_edges(strengths), 60), np.isin(range(60), targets))
    assert np.array_equal(to_matrices(solve_edges(strengths, targets=targets), 60), expected)


@pytest.mark.parametrize("penalty", [0, 1e300])
def test_identical_items_get_finite_weights_with_any_penalty(instruction_set, penalty):
    edges = solve_edges(np.ones((5, 20), np.float32), RegressionOptions(100, penalty, penalty))
    np.testing.assert_allclose(np.bincount(edges.targets, edges.weights), 0 if penalty else 1, atol=0.1)


def test_items_without_a_common_user_have_no_edges(instruction_set):
    assert not assert_regressions_are_solved(np.eye(4, dtype=np.float32)).any()
