"""Estimates the ratio of two paired samples with its confidence interval, and states what the interval shows."""

from collections.abc import Sequence
from typing import NamedTuple, override

import numpy as np
from scipy import stats

CONFIDENCE_LEVEL = 0.95
INTERVAL_COLUMN = f"{CONFIDENCE_LEVEL:.0%} interval"
INTERVAL_LEGEND = (
    "the confidence interval of the ratio (Student's t on the logarithms of the paired repetitions). It covers the "
    f"noise within this run, and 1 in {1 / (1 - CONFIDENCE_LEVEL):.0f} such intervals misses the true ratio. More "
    "--repeats narrow it."
)


class Interval(NamedTuple):
    lower: float
    upper: float

    @override
    def __str__(self) -> str:
        return f"{self.lower:.3f} to {self.upper:.3f}"


class Ratio(NamedTuple):
    """The geometric mean of paired ratios. A single pair has no interval."""

    estimate: float
    interval: Interval | None

    @property
    def is_above_one(self) -> bool:
        return self.interval is not None and self.interval.lower > 1

    def to_cells(self, column_name: str) -> dict[str, object]:
        return {column_name: self.estimate, INTERVAL_COLUMN: self.interval}

    def describe(self, above_one: str = "faster", below_one: str = "slower") -> str:
        """State the direction of the difference if the interval excludes 1, followed by the figures."""
        if self.interval is None:
            return f"undetermined (ratio {self.estimate:.3f}; an interval needs at least 2 repetitions)"
        verdict = "no measurable difference"
        if not self.interval.lower <= 1 <= self.interval.upper:
            verdict = above_one if self.is_above_one else below_one
        return f"{verdict} (ratio {self.estimate:.3f}, {INTERVAL_COLUMN} {self.interval})"


def estimate_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Ratio:
    """Estimate the ratio of two positive samples in which equal indices are from the same repetition.

    Pairing cancels any load that slows a whole repetition. Logarithms make the result symmetric in the two samples.
    """
    log_ratios = np.log([first / second for first, second in zip(numerators, denominators, strict=True)])
    estimate = float(np.exp(log_ratios.mean()))
    if len(log_ratios) < 2:
        return Ratio(estimate, None)
    standard_error = log_ratios.std(ddof=1) / np.sqrt(len(log_ratios))
    lower, upper = estimate * np.exp(standard_error * np.array(stats.t.interval(CONFIDENCE_LEVEL, len(log_ratios) - 1)))
    return Ratio(estimate, Interval(float(lower), float(upper)))
