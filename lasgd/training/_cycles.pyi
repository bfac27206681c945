from lasgd.runtime.arrays import Float32Array, Int32Array, Int64Array

def sum_cycles(
    row_offsets: Int64Array, columns: Int32Array, values: Float32Array, column_count: int, window: int
) -> tuple[float, float, float]: ...
