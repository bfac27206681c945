"""Converts rating values to the standardized targets of training."""

from typing import NamedTuple

import numpy as np

from lasgd.runtime.arrays import Float32Array

FLOAT32_MAX = float(np.finfo(np.float32).max)


class TargetScaler(NamedTuple):
    """A target is `(clip(value, minimum, maximum) - center) / scale`. The defaults are the identity.

    A model's factors are those of training times `sqrt(scale)`, and its biases are those of training times `scale`.
    """

    center: float = 0.0
    scale: float = 1.0
    minimum: float = -FLOAT32_MAX
    maximum: float = FLOAT32_MAX

    def compute_targets(self, values: Float32Array) -> Float32Array:
        if self == TargetScaler():
            return values
        targets = values.clip(self.minimum, self.maximum)
        targets -= np.float32(self.center)
        targets /= np.float32(self.scale)
        return targets
