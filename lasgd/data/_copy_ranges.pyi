from lasgd.runtime.arrays import Array, Int64Array

def copy_ranges(
    source: Array,
    target: Array,
    source_offsets: Int64Array,
    target_offsets: Int64Array,
    lengths: Int64Array,
    row_bytes: int,
    threads: int,
) -> None: ...
