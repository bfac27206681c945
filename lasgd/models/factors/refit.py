"""Solves for new rows of one side from their ratings, with the other side's embedding fixed."""

from typing import NamedTuple

import numpy as np

from lasgd.data.axes import USER_AXIS
from lasgd.data.pattern import SparsityPattern
from lasgd.data.ratings import Ratings
from lasgd.models.factors.embedding import Embedding
from lasgd.runtime.arrays import Float32Array, Float64Array, Int32Array
from lasgd.runtime.threads import get_default_thread_count
from lasgd.solve.dense import SolverMatrix
from lasgd.solve.objective import Objective
from lasgd.solve.order import DegreeOrder
from lasgd.solve.outliers import MAX_DEVIATIONS, separate_offsets
from lasgd.solve.rows import SparseRows
from lasgd.solve.scaler import TargetScaler
from lasgd.solve.solver import RowSolver


class Solution(NamedTuple):
    factors: Float32Array
    biases: Float32Array
    outlier_count: int  # the number of ratings that were clipped


class _Targets(NamedTuple):
    values: Float32Array
    bias_offsets: Float64Array | None = None
    outlier_count: int = 0


def solve_rows(
    ratings: Ratings,
    axis: int,
    objective: Objective,
    scaler: TargetScaler,
    fixed: Embedding,
    fixed_indices: Int32Array,
    fixed_degrees: Int32Array,
) -> Solution:
    """The factors and biases of the ids of `ratings` on `axis`.

    For each id of `ratings` on the other axis, `fixed_indices` holds its row in `fixed` and `fixed_degrees` its
    degree in the model.
    """
    pattern, threads, factor_count = ratings._pattern, get_default_thread_count(), fixed.factors.shape[1]
    degrees = [fixed_degrees, fixed_degrees]
    degrees[axis] = pattern.get_degrees(axis)
    targets = _Targets(ratings.values)
    if objective.has_bias:
        targets = _standardize(ratings, axis, scaler, fixed.biases[fixed_indices])
    entries = objective.loss.compute_entries(pattern, targets.values, *degrees)
    is_referenced = pattern.get_degrees(1 - axis) > 0
    rows = _create_rows(axis, pattern, entries, is_referenced.cumsum(dtype=np.int32) - 1, threads)

    axes = None
    if objective.loss.covers_all_pairs:
        axes = fixed.get_cached(
            "principal axes", lambda: fixed.to_solver_matrix(slice(None), scaler.scale).compute_principal_axes()
        )
    unknown = SolverMatrix(rows.order.slots, rows.order.nonempty_row_count, factor_count, objective.has_bias, threads)
    referenced = fixed.to_solver_matrix(fixed_indices[is_referenced], scaler.scale)
    RowSolver(rows, factor_count, None, threads).solve(unknown, referenced, objective, axes)
    if axes is not None:
        unknown.transform(axes.rotation.T)
    if targets.bias_offsets is not None:
        unknown.set_bias_offsets(targets.bias_offsets)
    if (solution := unknown.release_rows(scaler.scale, unknown.threads)) is None:
        raise ValueError("these ratings overflow float32 at the scale of those that the model was trained on")
    return Solution(*solution, targets.outlier_count)


def _standardize(ratings: Ratings, axis: int, scaler: TargetScaler, fixed_biases: Float32Array) -> _Targets:
    """Treats extreme ratings as training does, but not by the range of the training ratings, which they may exceed."""
    pattern, row_ids = ratings._pattern, np.arange(ratings.shape[axis], dtype=np.int32)
    if axis == USER_AXIS:
        rows, biases = pattern.expand_labels(row_ids, fixed_biases)
    else:
        biases, rows = pattern.expand_labels(fixed_biases, row_ids)
    errors = (ratings.values.astype(np.float64) - scaler.center - biases) / scaler.scale
    if np.abs(errors).max() <= MAX_DEVIATIONS:
        return _Targets(TargetScaler(scaler.center, scaler.scale).compute_targets(ratings.values))
    offsets, residuals = separate_offsets(errors, rows, pattern.get_degrees(axis))
    clipped = residuals.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    targets = (clipped + biases / scaler.scale).astype(np.float32)
    return _Targets(targets, offsets, int(np.count_nonzero(clipped != residuals)))


def _create_rows(
    axis: int, pattern: SparsityPattern, entries: Float32Array, fixed_slots: Int32Array, threads: int
) -> SparseRows:
    if axis == USER_AXIS:
        return SparseRows.from_pattern(pattern, entries, fixed_slots, threads)
    item_order = DegreeOrder(pattern.column_degrees)
    by_user = SparseRows.from_pattern(pattern, entries, item_order.slots, threads)
    by_item = by_user.transpose(item_order, threads)
    by_item.columns[:] = fixed_slots[by_user.order.slot_ids][by_item.columns]
    return by_item
