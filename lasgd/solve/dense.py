"""The factor matrix of the row solver, with its dense reductions and transforms."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lasgd.layout.factor_matrix import FactorMatrix
from lasgd.layout.grid import round_up_to_cache_line
from lasgd.runtime.arrays import Array, Float32Array, Float64Array, Int32Array
from lasgd.runtime.blas import limit_blas_threads
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import choose_thread_count

if TYPE_CHECKING:
    from lasgd.solve import _dense
else:
    _dense = KernelModule("lasgd.solve._dense")

# A reduction sums fixed chunks of rows, so its result does not depend on the thread count.
_MIN_CHUNK_SIZE, _MAX_CHUNK_COUNT = 1 << 10, 1 << 8
_MAX_PARTIAL_SUM_FLOATS = 1 << 22


class PrincipalAxes(NamedTuple):
    """The eigendecomposition of a side's Gram matrix, with the eigenvalues in ascending order."""

    eigenvalues: Float64Array
    rotation: Array


class SolverMatrix(FactorMatrix):
    """Rows padded to whole cache lines, of which the first `nonempty_row_count` have entries."""

    def __init__(
        self, slots: Int32Array, nonempty_row_count: int, factor_count: int, has_biases: bool, threads: int
    ) -> None:
        biases = np.zeros(len(slots), np.float32) if has_biases else None
        super().__init__(slots, len(slots), factor_count, round_up_to_cache_line(factor_count), biases)
        self.nonempty_rows = self.factors[:nonempty_row_count]
        self.threads = choose_thread_count(nonempty_row_count * factor_count, threads)
        self._chunk_count = min(nonempty_row_count // _MIN_CHUNK_SIZE + 1, _MAX_CHUNK_COUNT)

    def randomize(self, bound: float, key: int) -> None:
        _dense.randomize_rows(self.nonempty_rows, self.factor_count, bound, key, self.threads)

    def compute_gram(self) -> Float64Array:
        lower = np.tril(
            self._compute_chunk_grams().sum(axis=0, dtype=np.float64)[: self.factor_count, : self.factor_count]
        )
        gram: Float64Array = lower + np.tril(lower, -1).T
        return gram

    def _compute_chunk_grams(self) -> Float32Array:
        stride = self.factors.shape[1]
        chunk_count = min(self._chunk_count, max(_MAX_PARTIAL_SUM_FLOATS // stride**2, 1))
        grams = np.zeros((chunk_count, stride, stride), np.float32)
        _dense.sum_grams(self.nonempty_rows, self.factor_count, grams, self.threads)
        return grams

    def compute_principal_axes(self) -> PrincipalAxes:
        with limit_blas_threads():
            return PrincipalAxes(*np.linalg.eigh(self.compute_gram()))

    def estimate_principal_axes(self) -> PrincipalAxes:
        """As `compute_principal_axes`, in float32. For up to a few hundred factors, it is several times faster."""
        axes = PrincipalAxes(np.empty(self.factor_count), np.empty((self.factor_count,) * 2, np.float32))
        _dense.decompose_gram(self._compute_chunk_grams().sum(axis=0), *axes)
        return axes

    def sum_moments(
        self, first_weights: Float32Array, second_weights: Float32Array
    ) -> tuple[Float64Array, Float64Array]:
        """The sum of the rows weighted by `first_weights`, and of their squares weighted by `second_weights`."""
        sums = np.zeros((self._chunk_count, 2, self.factors.shape[1]), np.float32)
        _dense.sum_moments(self.nonempty_rows, first_weights, second_weights, sums, self.threads)
        first_moments, second_moments = sums.sum(axis=0, dtype=np.float64)[:, : self.factor_count]
        return first_moments, second_moments

    def sum_squares(self, weights: Float32Array | None = None) -> Float64Array:
        """For each factor, the weighted sum of its squares over the rows."""
        weights = np.ones(len(self.nonempty_rows), np.float32) if weights is None else weights
        return self.sum_moments(weights, weights)[1]

    def scale_factors(self, scales: Array, row_count: int | None = None) -> None:
        """As `transform`, by a diagonal matrix."""
        _dense.scale_columns(self.nonempty_rows[:row_count], scales.astype(np.float32), self.threads)

    def transform(self, matrix: Array, row_count: int | None = None) -> None:
        """Multiplies each row, or the first `row_count` rows, by a square matrix."""
        if row_count == 0:
            return
        padded = np.zeros((self.factor_count, self.factors.shape[1]), np.float32)
        padded[:, : self.factor_count] = matrix
        _dense.transform_rows(self.nonempty_rows[:row_count], padded, self.threads)
