from lasgd.retrieval._seen import SeenView
from lasgd.runtime.arrays import Float32Array, Int32Array

PANEL_WIDTH: int

class Panels:
    def __init__(
        self, factors: Float32Array, biases: Float32Array, bounds: Float32Array, candidates: Int32Array
    ) -> None: ...

class QueryVectors:
    def __init__(
        self, factors: Float32Array, biases: Float32Array | None, mean: float, cosine_weights: Float32Array | None
    ) -> None: ...

def find_top_k(
    panels: Panels,
    vectors: QueryVectors,
    seen: SeenView | None,
    rows: Int32Array,
    indices: Int32Array,
    scores: Float32Array,
    threads: int,
) -> None: ...
def stream_top_k(
    factors: Float32Array,
    target_norms: Float32Array | None,
    candidates: Int32Array,
    biases: Float32Array,
    vectors: QueryVectors,
    seen: SeenView | None,
    rows: Int32Array,
    indices: Int32Array,
    scores: Float32Array,
) -> None: ...
