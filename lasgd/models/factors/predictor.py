"""Predicts ratings from factor matrices, whether of a finished model or of a fit in progress."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.evaluation.rating_errors import Evaluation, summarize_errors
from lasgd.runtime.arrays import Float32Array, Int32Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import choose_thread_count
from lasgd.solve.scaler import FLOAT32_MAX

if TYPE_CHECKING:
    from lasgd.models.factors import _predict
else:
    _predict = KernelModule("lasgd.models.factors._predict")

# Errors are summed in fixed chunks, so the result does not depend on the thread count.
_MIN_CHUNK_SIZE, _MAX_CHUNK_COUNT = 1 << 11, 1 << 10


class Calibration(NamedTuple):
    """The constant term of a prediction and the range that it is clipped to. The defaults change nothing.

    `cold_mean` replaces `mean` for a pair with an unknown id. They differ only for a model of ratings without
    biases, whose factors encode the mean.
    """

    mean: float = 0.0
    cold_mean: float = 0.0
    minimum: float = -FLOAT32_MAX
    maximum: float = FLOAT32_MAX

    def with_range(self, minimum: float, maximum: float) -> Calibration:
        """A copy whose range also covers these values."""
        return self._replace(minimum=min(self.minimum, minimum), maximum=max(self.maximum, maximum))


class Predictor(NamedTuple):
    """Computes `mean + scale * (row bias + column bias + inner product)`, clipped. An index of -1 is unknown."""

    row_factors: Float32Array
    column_factors: Float32Array
    row_biases: Float32Array
    column_biases: Float32Array
    calibration: Calibration
    scale: float = 1.0

    def predict(self, rows: Int32Array, columns: Int32Array) -> Float32Array:
        predictions = np.empty(len(rows), np.float32)
        _predict.predict(self, rows, columns, predictions, choose_thread_count(len(rows)))
        return predictions

    def evaluate(self, test: Ratings, rows: Int32Array, columns: Int32Array, threads: int | None) -> Evaluation:
        """`rows` and `columns` hold the index of each user and item of `test`."""
        sums = np.empty((min(len(test) // _MIN_CHUNK_SIZE + 1, _MAX_CHUNK_COUNT), 3))
        totals = _predict.sum_errors(self, test, rows, columns, sums, choose_thread_count(4 * len(test), threads))
        return summarize_errors(*totals, len(test))
