from lasgd.runtime.arrays import Float32Array, Float64Array
from lasgd.solve.dense import SolverMatrix
from lasgd.solve.rows import SparseRows
from lasgd.solve.segments import Segments

def compute_partial_size(width: int, is_exact: bool) -> int: ...
def compute_scratch_size(width: int, max_system_size: int) -> int: ...
def solve_rows(
    rows: SparseRows,
    segments: Segments | None,
    unknown: SolverMatrix,
    fixed: SolverMatrix,
    loss_name: str,
    penalties: Float32Array,
    prior_means: Float32Array,
    mean_squares: Float32Array,
    cg_steps: int,
    min_cg_degree: int,
    scratch: Float32Array,
    max_system_size: int,
    task_losses: Float64Array | None,
) -> None: ...
def sum_squared_errors(
    rows: SparseRows, unknown: SolverMatrix, fixed: SolverMatrix, task_losses: Float64Array, threads: int
) -> None: ...
