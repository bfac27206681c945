from typing import Any

from lasgd.runtime.arrays import Float32Array

def solve_rows(
    matrix: Any, row_factors: Float32Array, column_factors: Float32Array, regularization: float, threads: int
) -> None: ...
def compute_squared_error(
    matrix: Any, row_factors: Float32Array, column_factors: Float32Array, use_atomic_sum: bool, threads: int
) -> float: ...
