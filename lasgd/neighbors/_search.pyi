from lasgd.neighbors.graph import NeighborGraph
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.search import ItemTerms, UserTerms
from lasgd.runtime.arrays import Array, Float32Array, Int32Array, Int64Array

class ItemView:
    def __init__(self, graph: NeighborGraph, terms: ItemTerms, norms: Float32Array) -> None: ...

def score_pairs(
    item_view: ItemView,
    histories: Histories,
    user_terms: UserTerms,
    rows: Int32Array,
    offsets: Int64Array,
    items: Int32Array,
    scores: Float32Array,
    pair_sums: Float32Array | None,
    sums: Float32Array,
    visited: Int32Array,
) -> None: ...
def find_top_k(
    item_view: ItemView,
    histories: Histories,
    user_terms: UserTerms,
    rows: Int32Array,
    allowed: Array | None,
    include_seen: bool,
    dense_indices: Int32Array,
    indices: Int32Array,
    scores: Float32Array,
    sums: Float32Array,
    visited: Int32Array,
) -> None: ...
