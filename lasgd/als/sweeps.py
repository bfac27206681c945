"""Both sides of an ALS fit, and the half-epochs that solve one for the other (Deng et al., Algorithm 1)."""

from collections.abc import Sequence

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.data.pattern import SparsityPattern
from lasgd.runtime.arrays import Float32Array, Float64Array
from lasgd.solve.dense import SolverMatrix
from lasgd.solve.objective import Objective
from lasgd.solve.order import DegreeOrder
from lasgd.solve.rows import SparseRows
from lasgd.solve.solver import MAX_PENALTY, RowSolver

# A factor whose total penalty is below this fraction of the largest has vanished, and is not rescaled.
_MIN_RELATIVE_PENALTY = 1e-8


class Sweeps:
    """Each list is indexed by axis. The entries are stored both by row and by column."""

    def __init__(
        self,
        pattern: SparsityPattern,
        entries: Float32Array,
        factor_count: int,
        *,
        has_biases: bool,
        cg_steps: int | None,
        threads: int,
    ) -> None:
        item_order = DegreeOrder(pattern.column_degrees)
        by_user = SparseRows.from_pattern(pattern, entries, item_order.slots, threads)
        self.entry_count, self.factor_count, self.orders = len(entries), factor_count, [by_user.order, item_order]
        self.matrices = [
            SolverMatrix(order.slots, order.nonempty_row_count, factor_count, has_biases, threads)
            for order in self.orders
        ]
        by_item = by_user.transpose(item_order, threads)
        self._solvers = [RowSolver(rows, factor_count, cg_steps, threads) for rows in (by_user, by_item)]

    def solve_side(self, axis: int, objective: Objective) -> float:
        """Returns the loss for the items, which end an epoch, and 0 for the users."""
        unknown, fixed = self.matrices[axis], self.matrices[1 - axis]
        return self._solvers[axis].solve(unknown, fixed, objective, with_loss=axis == ITEM_AXIS)

    def change_basis(self, user_transform: Float64Array, item_transform: Float64Array) -> None:
        """Call at the start of an epoch: it skips the user rows that an exact solve is about to overwrite."""
        self.matrices[USER_AXIS].transform(user_transform, self._solvers[USER_AXIS].cg_row_count)
        self.matrices[ITEM_AXIS].transform(item_transform)

    def compute_row_penalties(self, axis: int, objective: Objective) -> Float32Array:
        """The penalty of each nonempty row, in slot order. All factors must have the same penalty."""
        order = self.orders[axis]
        penalties = objective.tabulate_prior(order.level_degrees, 1)[0][:, 0].clip(max=MAX_PENALTY)
        return penalties.astype(np.float32).repeat(order.level_sizes)

    def balance_scales(self, row_penalties: Sequence[Float32Array]) -> None:
        """Scales each factor up on one side and down on the other, to minimize the sum of its two penalties.

        No prediction changes, and sweeps alone would need dozens of epochs. Call at the start of an epoch.
        """
        totals = [matrix.sum_squares(penalties) for matrix, penalties in zip(self.matrices, row_penalties, strict=True)]
        is_active = np.minimum(*totals) > _MIN_RELATIVE_PENALTY * np.maximum(*totals).max()
        ratios = np.divide(totals[ITEM_AXIS], totals[USER_AXIS], out=np.ones(self.factor_count), where=is_active)
        scales = ratios**0.25
        self.matrices[USER_AXIS].scale_factors(scales, self._solvers[USER_AXIS].cg_row_count)
        self.matrices[ITEM_AXIS].scale_factors(1 / scales)

    def compute_row_means(self, axis: int) -> Float64Array:
        """The mean entry of each nonempty row, in slot order."""
        rows = self._solvers[axis].rows
        sums = np.add.reduceat(rows.values[: rows.entry_count], rows.offsets[:-1])
        means: Float64Array = sums / np.diff(rows.offsets)
        return means

    def compute_mean_squared_error(self) -> float:
        users, items = self.matrices
        return self._solvers[ITEM_AXIS].sum_squared_errors(items, users) / self.entry_count
