from lasgd.layout.placement import Placement
from lasgd.runtime.arrays import Array, Float32Array, Int32Array, Int64Array

def initialize_rows(
    factors: Float32Array,
    states: Array,
    placement: Placement,
    degrees: Int32Array,
    step_indices: Int32Array,
    rating_offsets: Int64Array,
    factor_count: int,
    minimum: float,
    maximum: float,
    key: int,
    part_workers: Int32Array,
    threads: int,
) -> None: ...
