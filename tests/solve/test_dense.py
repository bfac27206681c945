"""The reductions and transforms of `SolverMatrix` against NumPy, on every instruction set."""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("instruction_set")
# Several chunks, of which the last ends in a partial band.
ROW_COUNT = 2501


@pytest.fixture
def matrix(create_random_matrix, factor_count):
    return create_random_matrix(ROW_COUNT, factor_count, 0)


@pytest.fixture
def initial_factors(matrix):
    return matrix.factors[:, : matrix.factor_count].astype(float)


def test_the_gram_matrix_matches_numpy(matrix, initial_factors):
    np.testing.assert_allclose(matrix.compute_gram(), initial_factors.T @ initial_factors, atol=1e-3)


@pytest.mark.parametrize("rank", [0, 1, 10, ROW_COUNT])
@pytest.mark.parametrize("scale", [1e-15, 1, 1e15])
def test_the_estimated_principal_axes_diagonalize_the_gram_matrix(matrix, factor_count, rank, scale):
    matrix.factors[rank:] = 0
    matrix.factors *= np.float32(scale)
    gram, (eigenvalues, rotation) = matrix.compute_gram(), matrix.estimate_principal_axes()
    expected = np.linalg.eigvalsh(gram)
    np.testing.assert_allclose(eigenvalues, expected, rtol=0, atol=2e-6 * expected[-1])
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(factor_count), atol=4e-6)
    np.testing.assert_allclose(gram @ rotation, rotation * eigenvalues, rtol=0, atol=2e-6 * expected[-1])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_factor_that_is_not_finite_gives_an_eigenvalue_that_is_not_finite(matrix, value):
    matrix.factors[5, 0] = value
    assert not np.isfinite(matrix.estimate_principal_axes().eigenvalues).all()


def test_scaling_changes_only_the_first_rows(matrix, initial_factors, factor_count):
    scales = np.arange(1, factor_count + 1)
    matrix.scale_factors(scales, 100)
    initial_factors[:100] *= scales
    np.testing.assert_allclose(matrix.factors[:, :factor_count], initial_factors, rtol=1e-6)


def test_the_weighted_moments_match_numpy(matrix, initial_factors):
    first_weights, second_weights = np.random.default_rng(1).random((2, ROW_COUNT), np.float32)
    expected = first_weights @ initial_factors, second_weights @ initial_factors**2
    np.testing.assert_allclose(matrix.sum_moments(first_weights, second_weights), expected, atol=1e-3)


def test_a_transform_matches_numpy_and_leaves_the_padding_zero(matrix, initial_factors, factor_count):
    transformation = np.random.default_rng(1).normal(size=(factor_count, factor_count))
    matrix.transform(transformation)
    np.testing.assert_allclose(matrix.factors[:, :factor_count], initial_factors @ transformation, atol=1e-4)
    assert not matrix.factors[:, factor_count:].any()


def test_random_factors_are_uniform_within_the_bound_and_leave_the_padding_zero(matrix, factor_count):
    matrix.randomize(0.5, 7)
    counts, _ = np.histogram(matrix.factors[:, :factor_count], 4, (-0.5, 0.5))
    assert counts.sum() == ROW_COUNT * factor_count
    np.testing.assert_allclose(counts, counts.mean(), rtol=0.15)
    assert not matrix.factors[:, factor_count:].any()
