from lasgd.neighbors.regression import NeighborRegression
from lasgd.runtime.arrays import Float32Array

def compute_scratch_size(max_size: int) -> int: ...
def solve_regressions(
    regression: NeighborRegression,
    first: int,
    end: int,
    triangles: Float32Array,
    weights: Float32Array,
    scratch: Float32Array,
) -> None: ...
