"""Measures, before a fit, how much of the variance that the biases leave is low-rank structure and not noise.

Take two users who rated the same two items. The product of the four residuals has the mean 0 for noise, and
`sum(s**2)` for independent factors that hold the fractions `s` of the variance. So the root of that mean is a lower
bound on `sum(s)`. Unlike a training error, it cannot be raised by overfitting.
"""

import math

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.runtime.arrays import Array, compute_offsets
from lasgd.training import _cycles
from lasgd.training.run import TrainingData
from lasgd.training.standardization import Standardization

# The sample holds all ratings of some users: about this fraction of the ratings, within these limits.
_SAMPLE_FRACTION, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 1 / 64, 1 << 13, 1 << 20
_PAIRING_WINDOW = 8


def estimate_signal_fraction(data: TrainingData, standardization: Standardization) -> float:
    """A lower estimate, from 0 to 1, of the fraction of the variance left by the biases that factors can explain."""
    shard, pattern = data.shard, data.ratings._pattern
    sample_size = min(max(shard.entry_count * _SAMPLE_FRACTION, _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE)
    users = np.flatnonzero(shard.degrees[USER_AXIS] > 1)[:: math.ceil(shard.entry_count / sample_size)]
    degrees = shard.degrees[USER_AXIS][users]
    items, values = shard.gather_entries(users, pattern.columns, standardization.residuals)

    def estimate_biases(axis: int, ids: Array) -> Array:
        # This fraction of the mean leaves an id's errors uncorrelated. The posterior mean would correlate them.
        penalty, id_degrees = standardization.bias_penalties[axis], shard.degrees[axis][ids]
        fractions = 1 - np.sqrt(penalty / (penalty + id_degrees))
        biases: Array = fractions * standardization.margins.get_sums(axis, ids) / id_degrees
        return biases.astype(np.float32)

    errors = standardization.units.scaler.compute_targets(values)
    errors = errors - estimate_biases(USER_AXIS, users).repeat(degrees) - estimate_biases(ITEM_AXIS, items)
    cycle_count, product_sum, square_sum = _cycles.sum_cycles(
        compute_offsets(degrees), items, errors, pattern.column_count, _PAIRING_WINDOW
    )
    if not cycle_count or square_sum <= 0:
        return 0.0
    # The mean product over its root mean square, minus two standard errors. Heavy tails only lower it.
    correlation = (product_sum / math.sqrt(square_sum) - 2) / math.sqrt(cycle_count)
    return math.sqrt(min(max(correlation, 0), 1))
