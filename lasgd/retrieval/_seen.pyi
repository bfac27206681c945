from lasgd.runtime.arrays import Array, Int32Array, Int64Array

class SeenView:
    def __init__(
        self,
        base: Int32Array,
        appended: Int32Array,
        offsets: Int64Array,
        counts: Int32Array,
        base_index_map: Int32Array | None,
    ) -> None: ...
    def mark_pairs(self, users: Int32Array, items: Int32Array, mask: Array, threads: int) -> None: ...
