from lasgd.data.pattern import SparsityPattern
from lasgd.layout.blocks import Parts
from lasgd.runtime.arrays import Array, Float32Array, Int32Array, Int64Array

def group_by_part(assignments: Int32Array, part_count: int) -> tuple[Int32Array, Int64Array, Int32Array]: ...
def count_block_sizes(
    pattern: SparsityPattern, rows: Parts, columns: Parts, sizes: Int64Array, thread_count: int
) -> None: ...
def fill_blocks(
    pattern: SparsityPattern,
    values: Float32Array,
    rows: Parts,
    columns: Parts,
    cursors: Int64Array,
    entries: Array,
    workers: Int32Array,
    thread_count: int,
) -> None: ...
