"""The `TrainingRun` of ALS."""

import math
from typing import override

import numpy as np

from lasgd.als.priors import Priors
from lasgd.data.axes import ITEM_AXIS
from lasgd.models.factors.scorer import get_factor_scorer
from lasgd.models.scorer import Scorer
from lasgd.runtime.blas import limit_blas_threads
from lasgd.solve.dense import SolverMatrix
from lasgd.solve.objective import Objective
from lasgd.training.factor_run import FactorRun
from lasgd.training.run import DivergenceError, EpochResult, State, TrainingData
from lasgd.training.standardization import TargetUnits
from lasgd.training.warm_start import InitialRows, create_warm_start


class ALSRun(FactorRun[SolverMatrix]):
    """`total_weight` is the sum of the weights of the loss's terms, which turns the loss into a mean."""

    def __init__(self, data: TrainingData, priors: Priors, units: TargetUnits, total_weight: float) -> None:
        super().__init__(data, units)
        self.matrices, self._priors, self._total_weight = priors.sweeps.matrices, priors, total_weight
        initial_rows = self.compute_initial_rows(create_warm_start(data, units), priors.sweeps.factor_count)
        self._initial_items = None
        if initial_rows and self.get_objective(ITEM_AXIS).loss.covers_all_pairs:
            # Sweeps never leave the subspace of the initial factors, and a start with few users has a low rank.
            # So the small random factors stay, added to those of the start.
            rows = initial_rows[ITEM_AXIS]
            factors = rows.factors + self.matrices[ITEM_AXIS].get_factors(rows.indices)
            self._initial_items = initial_rows[ITEM_AXIS] = rows._replace(factors=factors)
        self.set_initial_rows(initial_rows)
        if data.start is not None:
            priors.resume_from(get_factor_scorer(data.start))

    @override
    def get_objective(self, axis: int) -> Objective:
        return self._priors.get_objective(axis)

    @override
    def run_epoch(self, epoch_index: int) -> EpochResult:
        loss = self._priors.run_epoch(epoch_index)
        if not math.isfinite(loss):
            raise self.create_divergence_error()
        return EpochResult(math.sqrt(max(loss, 0) / self._total_weight) * self.scaler.scale)

    @override
    def get_state(self) -> State:
        return super().get_state() | {name: array.copy() for name, array in self._priors.get_arrays().items()}

    @override
    def set_state(self, state: State) -> None:
        super().set_state(state)
        for name, array in self._priors.get_arrays().items():
            array[...] = state[name]

    @override
    def export_scorers(self) -> tuple[Scorer, ...]:
        if self._initial_items is not None:
            self._restore_axes(self._initial_items)
        return super().export_scorers()

    @override
    def create_divergence_error(self) -> DivergenceError:
        return DivergenceError("the factors overflowed float32; rescale the ratings, or use lasgd.ALS(), which does so")

    def _restore_axes(self, initial_items: InitialRows) -> None:
        """Undoes the solver's rotations, by the rotation that brings the items closest to their initial factors."""
        factors = self.matrices[ITEM_AXIS].get_factors(initial_items.indices)
        with limit_blas_threads():
            left, _, right = np.linalg.svd((factors.T @ initial_items.factors).astype(np.float64))
            rotation = left @ right
        for matrix in self.matrices:
            matrix.transform(rotation)
