from lasgd.data.pattern import SparsityPattern
from lasgd.runtime.arrays import Array, Float32Array, Int64Array

def sum_powers(values: Float32Array, minimum: float, ticks_per_unit: float, sums: Array) -> None: ...
def sum_hashes(pattern: SparsityPattern, row_keys: Int64Array, value_bits: Array, threads: int) -> int: ...
def sum_margins(
    pattern: SparsityPattern,
    values: Float32Array,
    origin: float,
    ticks_per_unit: float,
    max_ticks: float,
    square_factor: float,
    row_sums: Int64Array,
    column_sums: Int64Array,
) -> None: ...
