from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.neighbors.regression import NeighborRegression
from lasgd.runtime.arrays import Array, Float32Array, Int32Array, Int64Array

def select_neighbors(
    cooccurrence: Cooccurrence,
    targets: Int32Array,
    scales: Float32Array,
    offsets: Int64Array,
    neighbors: Int32Array,
    products: Float32Array,
    threads: int,
) -> None: ...
def fill_systems(
    cooccurrence: Cooccurrence,
    regression: NeighborRegression,
    first: int,
    end: int,
    triangles: Float32Array,
    sums: Float32Array,
) -> None: ...
def mark_largest(
    offsets: Int64Array, scores: Float32Array, count: int, max_size: int, mask: Array, threads: int
) -> None: ...
