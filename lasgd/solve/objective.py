"""What one row minimizes while the other side is fixed: a loss, plus penalties around a prior mean."""

from dataclasses import dataclass, field

import numpy as np

from lasgd.runtime.arrays import Array, Float64Array
from lasgd.solve.losses import Loss, SquaredLoss

type PerFactor = float | tuple[float, ...]


@dataclass(frozen=True)
class DegreeTrend:
    """A row of degree `n` has the prior mean `slopes * log(n / reference_degree)`."""

    slopes: tuple[float, ...]
    reference_degree: float
    # The range of degrees in training. Other degrees are clipped to it, so the trend is not extrapolated.
    min_degree: int
    max_degree: int

    def compute_log_degrees(self, degrees: Array) -> Float64Array:
        log_degrees: Float64Array = np.log(degrees.clip(self.min_degree, self.max_degree) / self.reference_degree)
        return log_degrees


@dataclass(frozen=True)
class Objective:
    """The L2 penalty on the factors of a row of degree `n` is `penalty_per_rating * n + penalty_per_row`.

    The `penalty_per_row` term is centered on the prior mean, which is zero without a `prior_trend`.
    All values are in the standardized units of training.
    """

    penalty_per_rating: PerFactor
    penalty_per_row: PerFactor
    bias_penalty: float | None = None  # None for a model without biases
    prior_trend: DegreeTrend | None = None
    loss: Loss = field(default_factory=SquaredLoss)

    @property
    def has_bias(self) -> bool:
        return self.bias_penalty is not None

    def tabulate_prior(self, degrees: Array, factor_count: int) -> tuple[Float64Array, Float64Array]:
        """For each degree, the penalty on each unknown (factors, then any bias) and the prior's right-hand side."""
        bias_penalty = [] if self.bias_penalty is None else [self.bias_penalty]
        per_row = np.append(np.broadcast_to(self.penalty_per_row, factor_count), bias_penalty)
        per_rating = np.zeros_like(per_row)
        per_rating[:factor_count] = self.penalty_per_rating
        penalties = np.outer(degrees, per_rating) + per_row
        right_hand_sides = np.zeros_like(penalties)
        if (trend := self.prior_trend) is not None:
            weighted_slopes = per_row[:factor_count] * trend.slopes
            right_hand_sides[:, :factor_count] = np.outer(trend.compute_log_degrees(degrees), weighted_slopes)
        return penalties, right_hand_sides
