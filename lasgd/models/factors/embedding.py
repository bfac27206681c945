"""The factors and biases of the users or of the items."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lasgd.runtime.arrays import Array, Float32Array, make_read_only
from lasgd.runtime.threads import get_default_thread_count
from lasgd.solve.dense import SolverMatrix
from lasgd.solve.objective import Objective


@dataclass(frozen=True, eq=False)
class Embedding:
    """In the units of the ratings. `objective` is what a row minimizes, which fold-in needs.

    Fold-in shares the other side's embedding between the old and the new model, so its cache stays useful.
    """

    factors: Float32Array
    biases: Float32Array
    objective: Objective
    _cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        make_read_only(self.factors)
        make_read_only(self.biases)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.factors, self.biases, self.objective)

    def get_cached[T](self, key: str, create: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = create()
        value: T = self._cache[key]
        return value

    def to_solver_matrix(self, indices: Array | slice, scale: float) -> SolverMatrix:
        """Copies the rows at `indices`, converted to the units of training."""
        factors = self.factors[indices]
        row_count, factor_count = factors.shape
        slots = np.arange(row_count, dtype=np.int32)
        matrix = SolverMatrix(slots, row_count, factor_count, self.objective.has_bias, get_default_thread_count())
        np.divide(factors, np.float32(math.sqrt(scale)), out=matrix.factors[:, :factor_count])
        if matrix.biases is not None:
            matrix.biases[:] = self.biases[indices] / np.float32(scale)
        return matrix
