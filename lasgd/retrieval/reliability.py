"""Shrinks a similarity by the number of ratings behind it."""

import numpy as np

from lasgd.runtime.arrays import Float32Array, Int32Array

# The number of ratings at which a row's factors are half noise. On six public sets, the neighbors from half of the
# users agree best with a model of the other half at about 10 for implicit feedback and 25 or more for ratings.
_HALF_RELIABILITY_COUNT = 20


def compute_reliability_weights(counts: Int32Array) -> Float32Array:
    """The square root of each row's reliability, `count / (count + constant)`.

    That is the correlation of a row's estimate with its true value, if the noise variance is inversely proportional
    to its count.
    """
    weights: Float32Array = np.sqrt(counts / (counts + float(_HALF_RELIABILITY_COUNT))).astype(np.float32)
    return weights
