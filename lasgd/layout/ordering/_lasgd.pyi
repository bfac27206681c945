from lasgd.layout.ordering.block_order import ScoreModel
from lasgd.layout.placement import PlacementBuilder
from lasgd.runtime.arrays import Array, Int64Array

def order_blocks(
    entries: Array,
    offsets: Int64Array,
    rows: PlacementBuilder,
    columns: PlacementBuilder,
    model: ScoreModel,
    thread_count: int,
) -> None: ...
