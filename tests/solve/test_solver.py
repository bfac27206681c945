"""The row solver against NumPy, on every instruction set."""

import numpy as np
import pytest

import lasgd
from lasgd.solve import segments
from lasgd.solve.losses import ConfidenceLoss, SquaredLoss
from lasgd.solve.objective import DegreeTrend, Objective
from lasgd.solve.rows import SparseRows
from lasgd.solve.solver import RowSolver

pytestmark = pytest.mark.usefixtures("instruction_set")
COLUMN_COUNT = 300


@pytest.fixture(scope="module")
def ratings():
    """Rows with degrees around every threshold of the solver. A tenth of the values are zero."""
    random = np.random.default_rng(0)
    degrees = [*range(1, 140, 3), *[1, 2, 16, 17] * 19, 31, 32, 33, 63, 64, 65, 100, 101, 128, 129, COLUMN_COUNT]
    columns = np.concatenate([random.choice(COLUMN_COUNT, degree, replace=False) for degree in degrees])
    values = random.uniform(0, 5, len(columns)) * (random.random(len(columns)) < 0.9)
    return lasgd.Ratings(random.permutation(len(degrees)).repeat(degrees), columns, values)


@pytest.fixture(params=["whole", "segmented"])
def row_splitting(request, monkeypatch):
    """With "segmented", the rows of more than 37 entries are split."""
    if request.param == "segmented":
        monkeypatch.setattr(segments, "_MIN_SEGMENT_SIZE", 37)
        monkeypatch.setattr(segments, "_MAX_PARTIAL_FLOATS_PER_ENTRY", 1 << 30)


def create_rows(pattern, values):
    return SparseRows.from_pattern(pattern, values, np.arange(COLUMN_COUNT, dtype=np.int32), 2)


@pytest.mark.usefixtures("row_splitting")
@pytest.mark.parametrize("variant", ["unbiased", "biased", "implicit"])
@pytest.mark.parametrize("cg_steps", [None, 200])
def test_the_solution_and_its_loss_match_numpy(ratings, create_random_matrix, factor_count, variant, cg_steps):
    random, has_biases, is_implicit = np.random.default_rng(1), variant == "biased", variant == "implicit"
    rows = create_rows(ratings._pattern, ratings.values)
    unknown = create_random_matrix(ratings.shape[0], factor_count, 2, has_biases)
    fixed = create_random_matrix(COLUMN_COUNT, factor_count, 3, has_biases)
    penalty_per_row, slopes = np.full(factor_count, 0.5), np.zeros(factor_count)
    objective = Objective(0.05, 0.5, loss=ConfidenceLoss(1.0, None) if is_implicit else SquaredLoss())
    if has_biases:
        penalty_per_row, slopes = random.uniform(0.2, 2, factor_count), random.normal(0, 0.1, factor_count)
        objective = Objective(0.05, tuple(penalty_per_row), 3.0, DegreeTrend(tuple(slopes), 20.0, 2, 100))
    solver = RowSolver(rows, factor_count, cg_steps, 2)
    actual_loss = solver.solve(unknown, fixed, objective, with_loss=True)

    matrix, expected_loss = ratings.to_sparse(), 0
    for slot, row in enumerate(rows.order.slot_ids):
        columns, values = (array[slice(*matrix.indptr[row : row + 2])] for array in (matrix.indices, matrix.data))
        design, weights, targets = fixed.factors[columns, :factor_count].astype(float), 1, values
        penalties = 0.05 * len(columns) + penalty_per_row
        prior_right_hand_side = penalty_per_row * slopes * np.log(np.clip(len(columns), 2, 100) / 20)
        actual = unknown.factors[slot, :factor_count]
        if has_biases:
            design, targets = np.column_stack([design, np.ones(len(columns))]), values - fixed.biases[columns]
            penalties, prior_right_hand_side = np.append(penalties, 3), np.append(prior_right_hand_side, 0)
            actual = np.append(actual, unknown.biases[slot])
        if is_implicit:
            design, weights = fixed.factors[:, :factor_count].astype(float), 1 + matrix[[row]].toarray()[0]
            targets = weights > 1
        expected = np.linalg.solve(
            (design.T * weights) @ design + np.diag(penalties), (design.T * weights) @ targets + prior_right_hand_side
        )
        np.testing.assert_allclose(actual, expected, atol=2e-4)
        expected_loss += (weights * (targets - design @ expected) ** 2).sum()
    assert actual_loss == pytest.approx(expected_loss, rel=1e-4)
    if not is_implicit:
        assert solver.sum_squared_errors(unknown, fixed) == pytest.approx(expected_loss, rel=1e-4)
    assert not unknown.factors[:, factor_count:].any()


@pytest.mark.usefixtures("row_splitting")
def test_one_cg_step_over_all_pairs_is_preconditioned_by_the_expected_diagonal(ratings, create_random_matrix):
    rows = create_rows(ratings._pattern, ratings.values)
    unknown, fixed = create_random_matrix(ratings.shape[0], 16, 2), create_random_matrix(COLUMN_COUNT, 16, 3)
    initial_row, weights = unknown.factors[0].copy(), rows.values[:COLUMN_COUNT]
    axes, design = fixed.compute_principal_axes(), fixed.factors.astype(float)
    initial_row, design = initial_row @ axes.rotation, design @ axes.rotation
    normal_matrix = (design.T * (1 + weights)) @ design + 20 * np.eye(16)
    residual = design.T @ (weights + (weights > 0)) - normal_matrix @ initial_row
    direction = residual / ((1 + weights.mean()) * axes.eigenvalues + 20)
    RowSolver(rows, 16, 1, 1).solve(unknown, fixed, Objective(0.0, 20.0, loss=ConfidenceLoss(1.0, None)), axes)
    expected = initial_row + direction * (direction @ residual) / (direction @ normal_matrix @ direction)
    np.testing.assert_allclose(unknown.factors[0], expected, atol=1e-5)


@pytest.mark.usefixtures("row_splitting")
def test_one_cg_step_is_a_preconditioned_gradient_step(ratings, create_random_matrix):
    rows = create_rows(ratings._pattern, ratings.values)
    unknown, fixed = create_random_matrix(ratings.shape[0], 16, 2), create_random_matrix(COLUMN_COUNT, 16, 3)
    initial_row, design = unknown.factors[0].copy(), fixed.factors.astype(float)
    normal_matrix = design.T @ design + 2 * np.eye(16)
    residual = design.T @ rows.values[:COLUMN_COUNT] - normal_matrix @ initial_row
    direction = residual / normal_matrix.diagonal()
    RowSolver(rows, 16, 1, 1).solve(unknown, fixed, Objective(0.0, 2.0))
    expected = initial_row + direction * (direction @ residual) / (direction @ normal_matrix @ direction)
    np.testing.assert_allclose(unknown.factors[0], expected, atol=1e-5)


@pytest.mark.usefixtures("row_splitting")
@pytest.mark.parametrize("cg_steps", [None, 1, 30])
@pytest.mark.parametrize("noise", [1, 1e-3])
def test_the_returned_loss_is_accurate_even_if_small(ratings, create_random_matrix, cg_steps, noise):
    pattern, random = ratings._pattern, np.random.default_rng(0)
    unknown, fixed = create_random_matrix(ratings.shape[0], 20, 2), create_random_matrix(COLUMN_COUNT, 20, 3)
    noiseless_values = (fixed.factors[:, :20] @ random.normal(0, 3, 20))[pattern.columns]
    values = (noiseless_values + random.normal(0, noise, len(noiseless_values))).astype(np.float32)
    solver = RowSolver(create_rows(pattern, values), 20, cg_steps, 1)
    loss = solver.solve(unknown, fixed, Objective(0.0, 1e-4), with_loss=True)
    assert loss == pytest.approx(solver.sum_squared_errors(unknown, fixed), rel=1e-3)


def test_an_unsupported_loss_is_rejected_before_any_row_changes(ratings, create_random_matrix):
    class AbsoluteLoss(SquaredLoss):
        name = "absolute"

    unknown, fixed = create_random_matrix(ratings.shape[0], 4, 2), create_random_matrix(COLUMN_COUNT, 4, 3)
    solver, initial_factors = (
        RowSolver(create_rows(ratings._pattern, ratings.values), 4, None, 1),
        unknown.factors.copy(),
    )
    with pytest.raises(ValueError, match="one of 'squared', 'confidence' for the row solver, got 'absolute'"):
        solver.solve(unknown, fixed, Objective(0.0, 1.0, loss=AbsoluteLoss()))
    np.testing.assert_array_equal(unknown.factors, initial_factors)
