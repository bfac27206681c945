"""The update rules. Each is a choice of constants for the one kernel; docs/sgd.md gives the formulas."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from lasgd.models.factors.scorer import get_factor_scorer
from lasgd.models.history import get_kept_epoch
from lasgd.solve.objective import Objective
from lasgd.solve.outliers import MAX_DEVIATIONS
from lasgd.training.run import TrainingData
from lasgd.training.standardization import PRIOR_RATING_COUNT, Standardization, TargetUnits, create_objectives
from lasgd.training.structure import estimate_signal_fraction
from lasgd.training.warm_start import WarmStart, estimate_unfitted_fraction

# The learning rate times the epochs. With this fixed, more epochs lower the noise without overfitting.
_TOTAL_LEARNING_RATE = 4.5
_MAX_LEARNING_RATE = 0.4
# The automatic regularization. The maximum suits ratings as noisy as people's.
_MIN_REGULARIZATION, _MAX_REGULARIZATION = 0.0003, 0.03
# The penalty as a fraction of the noise's largest singular value. Structure that is known to be there allows less.
_MIN_THRESHOLD, _THRESHOLD_PER_SIGNAL = 0.4, 1.7
# The fraction of the learning rate for a warm start from a finished model. A larger one overfits it.
_MIN_WARM_START_FRACTION = 0.02


class NoiseScaling(NamedTuple):
    """Sets the regularization in proportion to the noise's standard deviation, as the scaled lasso does."""

    regularization_per_deviation: float
    max_deviation: float

    @classmethod
    def from_data(cls, data: TrainingData, noise_variance: float, signal_fraction: float) -> Self:
        # A penalty subtracts from every singular value, and noise has them up to its deviation times this sum of roots.
        degrees = [int(np.square(side, dtype=np.int64).sum()) / data.shard.entry_count for side in data.shard.degrees]
        max_singular_value = sum(map(math.sqrt, degrees))
        penalty_per_regularization = math.sqrt(math.prod(degree + PRIOR_RATING_COUNT for degree in degrees))
        threshold = max(1 - _THRESHOLD_PER_SIGNAL * signal_fraction, _MIN_THRESHOLD)
        max_deviation = math.sqrt(noise_variance * (1 - signal_fraction))
        return cls(threshold * max_singular_value / penalty_per_regularization, max_deviation)

    def compute_regularization(self, train_rmse: float) -> float:
        # Rounding removes the last digits of the error, which depend on the order of the updates.
        regularization = float(f"{self.regularization_per_deviation * min(train_rmse, self.max_deviation):.2g}")
        return min(max(regularization, _MIN_REGULARIZATION), _MAX_REGULARIZATION)


@dataclass(frozen=True)
class DefaultRule:
    """Standardized ratings, biases, a step size that decays with time and degree, and a degree-dependent penalty."""

    # The biases' step size relative to the factors'. The kernel stores each bias divided by it.
    bias_weight: ClassVar[float] = 0.35
    # A row of degree n is updated n times per epoch, so its step size decreases as 1 / sqrt(1 + n / damping_degree).
    damping_degree: ClassVar[float] = 20.0
    shuffles_column_parts: ClassVar[bool] = True
    max_target: ClassVar[float] = MAX_DEVIATIONS  # in magnitude

    learning_rate: float
    epochs: int
    units: TargetUnits
    regularization: float | NoiseScaling
    bias_penalties: tuple[float, float]
    inherited_fraction: float  # of a full fit's steps, which the warm start has already had
    initial_rmse: float  # the warm start's, on its standardized ratings; infinite without one

    @classmethod
    def from_data(
        cls,
        data: TrainingData,
        standardization: Standardization,
        start: WarmStart | None,
        learning_rate: float | None,
        regularization: float | None,
        epochs: int,
    ) -> Self:
        penalty: float | NoiseScaling | None = regularization
        if penalty is None:
            signal_fraction = estimate_signal_fraction(data, standardization)
            penalty = NoiseScaling.from_data(data, standardization.noise_variance, signal_fraction)
        inherited_fraction, initial_rmse = 0.0, math.inf
        if start is not None:
            fitted_fraction = 1 - estimate_unfitted_fraction(start, data.ratings)
            inherited_fraction = start.model.trainer_record.get("share_done", 1.0) * fitted_fraction
            if start.model.history:
                start_scale = get_factor_scorer(start.model).scaler.scale
                initial_rmse = get_kept_epoch(start.model.history).train_rmse / start_scale
        remaining_fraction = max(1 - inherited_fraction, _MIN_WARM_START_FRACTION)
        learning_rate = learning_rate or min(_TOTAL_LEARNING_RATE / epochs, _MAX_LEARNING_RATE) * remaining_fraction
        units, bias_penalties = standardization.units, standardization.bias_penalties
        return cls(learning_rate, epochs, units, penalty, bias_penalties, inherited_fraction, initial_rmse)

    def create_objectives(self, train_rmse: float) -> tuple[Objective, Objective]:
        """`train_rmse` is that of the standardized ratings in the last epoch, or else `initial_rmse`."""
        if isinstance(regularization := self.regularization, NoiseScaling):
            regularization = regularization.compute_regularization(train_rmse)
        return create_objectives(regularization, self.bias_penalties)

    @property
    def initial_range(self) -> tuple[float, float]:
        # Small initial factors overfit least, but a short fit needs larger ones to converge.
        shortfall = min(max(_TOTAL_LEARNING_RATE / (self.learning_rate * self.epochs), 1.0), 3.0)
        bound = 0.01 * shortfall * shortfall * math.sqrt(shortfall)
        return -bound, bound

    def compute_completed_fraction(self, epoch_count: int) -> float:
        """The fraction of a full fit's steps that the factors have had after `epoch_count` epochs."""
        decay_sum = sum(1 - index / self.epochs for index in range(min(epoch_count, self.epochs)))
        return min(self.inherited_fraction + 2 * self.learning_rate * decay_sum / _TOTAL_LEARNING_RATE, 1.0)

    def compute_learning_rate(self, epoch_index: int, step_scale: float) -> float:
        return step_scale * self.learning_rate * (1 - epoch_index / self.epochs)


@dataclass(frozen=True)
class TextbookRule:
    """Gülcan's Algorithm 1: raw ratings, no biases, a constant step size and factors drawn from U(0, 1)."""

    bias_weight: ClassVar[float] = 0.0
    damping_degree: ClassVar[float] = math.inf
    shuffles_column_parts: ClassVar[bool] = False
    initial_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    initial_rmse: ClassVar[float] = math.inf

    learning_rate: float
    units: TargetUnits
    regularization: float

    @property
    def max_target(self) -> float:
        return max(-self.units.calibration.minimum, self.units.calibration.maximum)

    def create_objectives(self, train_rmse: float) -> tuple[Objective, Objective]:
        objective = Objective(self.regularization, 0.0)
        return objective, objective

    def compute_learning_rate(self, epoch_index: int, step_scale: float) -> float:
        return step_scale * self.learning_rate


type UpdateRule = DefaultRule | TextbookRule
