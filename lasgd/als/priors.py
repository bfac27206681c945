"""The interface of an ALS fit's priors, and the priors whose penalties are constant."""

from abc import abstractmethod
from functools import cached_property
from typing import Protocol, override

from lasgd.als.sweeps import Sweeps
from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.models.factors.scorer import FactorScorer
from lasgd.runtime.arrays import Array, Float32Array
from lasgd.solve.objective import Objective


class Priors(Protocol):
    """Drives the half-epochs, because learned priors are updated between them."""

    sweeps: Sweeps

    @abstractmethod
    def get_objective(self, axis: int) -> Objective: ...

    @abstractmethod
    def run_epoch(self, epoch_index: int) -> float:
        """Solves both sides, and returns the loss without the penalties."""

    def get_arrays(self) -> dict[str, Array]:
        """The arrays that change between epochs, not copied."""
        return {}

    @abstractmethod
    def resume_from(self, start: FactorScorer) -> None:
        """Adopts what `start` has learned. The sweeps must already hold its factors.

        From then on the epochs neither rotate nor rescale the factors, so vectors stored from `start` stay valid.
        """


class FixedPriors(Priors):
    def __init__(self, sweeps: Sweeps, objectives: tuple[Objective, Objective], balances_scales: bool = True) -> None:
        self.sweeps, self._objectives, self._balances_scales = sweeps, objectives, balances_scales

    @override
    def get_objective(self, axis: int) -> Objective:
        return self._objectives[axis]

    @override
    def resume_from(self, start: FactorScorer) -> None:
        self._balances_scales = False

    @override
    def run_epoch(self, epoch_index: int) -> float:
        if epoch_index and self._balances_scales:
            self.sweeps.balance_scales(self._row_penalties)
        self.sweeps.solve_side(USER_AXIS, self._objectives[USER_AXIS])
        return self.sweeps.solve_side(ITEM_AXIS, self._objectives[ITEM_AXIS])

    @cached_property
    def _row_penalties(self) -> list[Float32Array]:
        return [self.sweeps.compute_row_penalties(axis, objective) for axis, objective in enumerate(self._objectives)]
