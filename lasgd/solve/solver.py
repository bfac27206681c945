"""Minimizes the objective of every row of one side, with the other side fixed."""

from typing import TYPE_CHECKING

import numpy as np

from lasgd.layout.grid import round_up_to_cache_line
from lasgd.layout.memory import allocate_untouched
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.limits import check_memory
from lasgd.runtime.messages import Option
from lasgd.runtime.threads import choose_thread_count
from lasgd.solve.dense import PrincipalAxes, SolverMatrix
from lasgd.solve.objective import Objective
from lasgd.solve.rows import SparseRows
from lasgd.solve.segments import create_segments

if TYPE_CHECKING:
    from lasgd.solve import _solve
else:
    _solve = KernelModule("lasgd.solve._solve")

# The dual form divides by the penalty, and float32 must hold its square.
_MIN_PENALTY, MAX_PENALTY = 1e-12, 1e18
# An eigenvalue below this fraction of the largest is rounding noise.
_MIN_RELATIVE_EIGENVALUE = 1e-6
# Up to this degree, the exact dual form is faster than three steps of conjugate gradients.
_MAX_DUAL_DEGREE = 16
# Up to this factor count, the float32 eigendecomposition is faster than LAPACK's.
_MAX_SMALL_FACTOR_COUNT = 256


class RowSolver:
    """Solves exactly or, given `cg_steps`, improves the long rows by that many steps of conjugate gradients."""

    def __init__(self, rows: SparseRows, factor_count: int, cg_steps: int | None, threads: int) -> None:
        self.rows, order = rows, rows.order
        self._task_count = len(rows.task_boundaries) - 1
        self._width = round_up_to_cache_line(factor_count + 2)
        partial_size = _solve.compute_partial_size(self._width, cg_steps is None)
        self._segments = create_segments(rows, factor_count, partial_size, can_interleave=cg_steps is not None)
        max_threads = self._task_count + (0 if self._segments is None else len(self._segments.rows))
        self._threads = min(choose_thread_count(rows.entry_count * factor_count, threads), max_threads)
        max_exact_degree = int(order.level_degrees[0]) if cg_steps is None else _MAX_DUAL_DEGREE
        self._cg_steps, self._min_cg_degree = cg_steps or 0, max_exact_degree + 1
        # These rows come first, and only their current values affect the solution.
        self.cg_row_count = int(order.level_sizes[order.level_degrees > max_exact_degree].sum())
        self._max_system_size = min(max_exact_degree, factor_count + 1)
        scratch_size = round_up_to_cache_line(_solve.compute_scratch_size(self._width, self._max_system_size))
        hint = t"use fewer, or {Option('solver', 'cg')}"
        check_memory(4 * scratch_size * self._threads, f"exact solves for {factor_count:,} factors", hint)
        self._scratch = allocate_untouched(self._threads * scratch_size, np.float32).reshape(self._threads, -1)
        self._is_small = factor_count <= _MAX_SMALL_FACTOR_COUNT
        self._mean_squares = np.zeros(self._width, np.float32)
        self._objective: Objective | None = None

    def solve(
        self,
        unknown: SolverMatrix,
        fixed: SolverMatrix,
        objective: Objective,
        fixed_axes: PrincipalAxes | None = None,
        *,
        with_loss: bool = False,
    ) -> float:
        """Updates `unknown`. Returns the loss of the solution, without penalties, if `with_loss` is set, or else 0.

        A loss over all pairs also rotates both matrices to the principal axes of `fixed`, which changes no
        prediction. If `fixed_axes` gives those, `fixed` need only hold the rows that the entries refer to.
        """
        rows, loss = self.rows, objective.loss
        if objective is not self._objective:
            self._objective = objective
            self._prior = objective.tabulate_prior(rows.order.level_degrees, unknown.factor_count)
        penalties, right_hand_sides = self._prior
        if loss.covers_all_pairs:
            # On the principal axes, the sum of all squared scores is a separate penalty on each factor.
            compute_axes = fixed.estimate_principal_axes if self._is_small else fixed.compute_principal_axes
            eigenvalues, rotation = fixed_axes or compute_axes()
            square_sums = np.maximum(eigenvalues, _MIN_RELATIVE_EIGENVALUE * eigenvalues[-1])
            penalties = penalties + square_sums
            self._mean_squares[: len(square_sums)] = square_sums / max(len(fixed.nonempty_rows), 1)
            fixed.transform(rotation)
            unknown.transform(rotation, self.cg_row_count)
        penalties = penalties.clip(_MIN_PENALTY, MAX_PENALTY)
        padded_penalties, prior_means = np.ones((2, len(penalties), self._width), np.float32)
        padded_penalties[:, : penalties.shape[1]] = penalties
        prior_means[:, : penalties.shape[1]] = right_hand_sides / penalties
        task_losses = np.empty(self._task_count) if with_loss else None
        settings = self._mean_squares, self._cg_steps, self._min_cg_degree, self._scratch, self._max_system_size
        _solve.solve_rows(
            rows, self._segments, unknown, fixed, loss.name, padded_penalties, prior_means, *settings, task_losses
        )
        if task_losses is None:
            return 0.0
        total = task_losses.sum() + (0 if self._segments is None else self._segments.totals.sum())
        return float(total + ((eigenvalues * unknown.sum_squares()).sum() if loss.covers_all_pairs else 0))

    def sum_squared_errors(self, unknown: SolverMatrix, fixed: SolverMatrix) -> float:
        """The squared loss of the current factors."""
        task_losses = np.empty(self._task_count)
        _solve.sum_squared_errors(self.rows, unknown, fixed, task_losses, self._threads)
        return float(task_losses.sum())
