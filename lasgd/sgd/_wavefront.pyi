from lasgd.runtime.arrays import Float64Array, Int32Array

class Wavefront:
    def __init__(self, row_nodes: Int32Array, column_part_count: int, threads: int) -> None: ...
    def simulate_epoch(
        self, costs: Float64Array, worker_nodes: Int32Array
    ) -> list[tuple[float, float, int, int, int]]: ...
