"""The losses that an `Objective` can have."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from lasgd.data.feedback import Feedback
from lasgd.data.pattern import SparsityPattern
from lasgd.runtime.arrays import Array, Float32Array

# Outside this range, float32 loses the base confidence of 1 or overflows in a row's sums.
_MIN_WEIGHT, _MAX_WEIGHT = 1e-12, 1e12


class Loss(Protocol):
    name: ClassVar[str]  # selects the specialization of the kernels
    feedback: ClassVar[Feedback]
    covers_all_pairs: ClassVar[bool]  # whether a pair without an entry adds its squared score to the loss

    def compute_entries(
        self, pattern: SparsityPattern, targets: Float32Array, user_degrees: Array, item_degrees: Array
    ) -> Float32Array:
        """The number that the kernels read for each entry of `pattern`."""


@dataclass(frozen=True)
class SquaredLoss:
    """The sum of `(target - prediction) ** 2` over the entries."""

    name: ClassVar[str] = "squared"
    feedback: ClassVar[Feedback] = Feedback.EXPLICIT
    covers_all_pairs: ClassVar[bool] = False

    def compute_entries(
        self, pattern: SparsityPattern, targets: Float32Array, user_degrees: Array, item_degrees: Array
    ) -> Float32Array:
        return targets


@dataclass(frozen=True)
class ConfidenceLoss:
    """The loss of Hu, Koren and Volinsky: the sum of `(1 + weight) * ((value > 0) - prediction) ** 2` over all pairs.

    An entry's weight is `alpha * strength / (user degree ** user_exponent * item degree ** item_exponent)`, where
    the strength is `log2(1 + value / log_unit)`, or the value itself if `log_unit` is None.
    """

    name: ClassVar[str] = "confidence"
    feedback: ClassVar[Feedback] = Feedback.IMPLICIT
    covers_all_pairs: ClassVar[bool] = True

    alpha: float
    log_unit: float | None
    user_exponent: float = 0.0
    item_exponent: float = 0.0

    def compute_entries(
        self, pattern: SparsityPattern, targets: Float32Array, user_degrees: Array, item_degrees: Array
    ) -> Float32Array:
        """The weight of each entry."""
        user_scales, item_scales = (
            np.maximum(degrees, 1, dtype=np.float64) ** -exponent
            for degrees, exponent in ((user_degrees, self.user_exponent), (item_degrees, self.item_exponent))
        )
        with np.errstate(over="ignore"):
            weights: Float32Array = np.repeat(
                (self.alpha * user_scales).clip(max=_MAX_WEIGHT).astype(np.float32), pattern.row_degrees
            )
            if self.item_exponent:
                weights *= item_scales.astype(np.float32)[pattern.columns]
            weights *= targets if self.log_unit is None else np.log2(1 + targets / np.float32(self.log_unit))
        weights.clip(_MIN_WEIGHT, _MAX_WEIGHT, out=weights)
        weights *= targets > 0
        return weights
