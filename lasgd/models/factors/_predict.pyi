from lasgd.data.ratings import Ratings
from lasgd.models.factors.predictor import Predictor
from lasgd.runtime.arrays import Float32Array, Float64Array, Int32Array

def predict(
    predictor: Predictor, rows: Int32Array, columns: Int32Array, predictions: Float32Array, threads: int
) -> None: ...
def sum_errors(
    predictor: Predictor,
    ratings: Ratings,
    model_rows: Int32Array,
    model_columns: Int32Array,
    sums: Float64Array,
    threads: int,
) -> tuple[float, float, float]: ...
