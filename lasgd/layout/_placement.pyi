from lasgd.runtime.arrays import Array, Int32Array, Int64Array

def relabel_entries(
    entries: Array,
    block_offsets: Int64Array,
    by_column: bool,
    part_offsets: Int64Array,
    labels: Int32Array,
    thread_count: int,
) -> None: ...
def fill_slot_maps(
    sorted_ids: Int32Array,
    part_offsets: Int64Array,
    labels: Int32Array,
    base_slots: Int64Array,
    slots: Int32Array,
    slot_ids: Int32Array,
    thread_count: int,
) -> None: ...
