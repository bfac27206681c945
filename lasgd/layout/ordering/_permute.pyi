from lasgd.runtime.arrays import Array, Int64Array

def shuffle_blocks(entries: Array, offsets: Int64Array, key: int, thread_count: int) -> None: ...
def interleave_blocks(
    entries: Array,
    offsets: Int64Array,
    max_row_part_size: int,
    max_column_part_size: int,
    round_width: int,
    thread_count: int,
) -> None: ...
