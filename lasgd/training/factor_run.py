"""What every run that trains two factor matrices shares: state, warm start, the validation scorer and export."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import override

import numpy as np

from lasgd.data.axes import AXES, AXIS_NAMES, USER_AXIS
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.evaluation.rating_errors import Evaluation
from lasgd.layout.factor_matrix import FactorMatrix
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.predictor import Predictor
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.scorer import Scorer
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime.arrays import Array, Float32Array, Int32Array
from lasgd.solve.objective import Objective
from lasgd.training.run import DivergenceError, State, TrainingData, TrainingRun
from lasgd.training.standardization import TargetUnits
from lasgd.training.warm_start import InitialRows, WarmStart, compute_initial_rows


class FactorRun[Matrix: FactorMatrix](TrainingRun):
    """A subclass sets `matrices` to the users' and the items' factors, and runs the epochs."""

    matrices: Sequence[Matrix]

    def __init__(self, data: TrainingData, units: TargetUnits) -> None:
        self.data, self._units, self.scaler, self.calibration = data, units, units.scaler, units.calibration

    @abstractmethod
    def get_objective(self, axis: int) -> Objective: ...

    @abstractmethod
    def create_divergence_error(self) -> DivergenceError: ...

    def compute_initial_rows(self, start: WarmStart | None, factor_count: int) -> list[InitialRows]:
        """The rows of the warm start for each side, or an empty list without one."""
        if start is None:
            return []
        return compute_initial_rows(start, self.data.ratings, factor_count, self.get_objective(USER_AXIS), self._units)

    def set_initial_rows(self, initial_rows: list[InitialRows]) -> None:
        """Call once `matrices` is set, with or without a warm start."""
        for axis, offsets in enumerate(self._units.bias_offsets or ()):
            self.matrices[axis].set_bias_offsets(offsets / np.float32(self.scaler.scale))
        for axis, rows in enumerate(initial_rows):
            self.matrices[axis].set_rows(*rows)

    @override
    def get_state(self) -> State:
        return {
            f"{AXIS_NAMES[axis]}_{name}": array
            for axis in AXES
            for name, array in self.matrices[axis].get_state().items()
        }

    @override
    def set_state(self, state: State) -> None:
        for axis_name, matrix in zip(AXIS_NAMES, self.matrices, strict=True):
            matrix.set_state(state[f"{axis_name}_factors"], state.get(f"{axis_name}_biases"))

    @override
    def get_scorer(self) -> Scorer:
        return _ValidationScorer(self)

    @override
    def export_scorers(self) -> tuple[Scorer, ...]:
        released = []
        for matrix in self.matrices:
            if (rows := matrix.release_rows(self.scaler.scale, self.data.threads)) is None:
                raise self.create_divergence_error()
            released.append(rows)
        return (self.create_scorer(released),)

    def copy_scorer(self) -> FactorScorer:
        return self.create_scorer(matrix.copy_rows(self.scaler.scale) for matrix in self.matrices)

    def create_scorer(self, rows: Iterable[tuple[Float32Array, Float32Array]]) -> FactorScorer:
        """`rows` holds each side's factors and biases, in id order and in the units of the ratings."""
        users, items = (Embedding(*arrays, self.get_objective(axis)) for axis, arrays in enumerate(rows))
        event_counts = users.objective.loss.feedback.count_events(self.data.ratings)
        return FactorScorer(users, items, self.data.degrees, self.calibration, self.scaler, event_counts)


class _ValidationScorer[Matrix: FactorMatrix](Scorer):
    """Computes errors on the training matrices in place, as copying them can take longer than an epoch."""

    def __init__(self, run: FactorRun[Matrix]) -> None:
        self._run = run

    @property
    @override
    def feedback(self) -> Feedback:
        return self._run.get_objective(USER_AXIS).loss.feedback

    @override
    def evaluate(self, test: Ratings, users: Int32Array, items: Int32Array, threads: int | None = None) -> Evaluation:
        run = self._run
        user_matrix, item_matrix = run.matrices
        biases = user_matrix.compute_slot_biases(), item_matrix.compute_slot_biases()
        predictor = Predictor(user_matrix.factors, item_matrix.factors, *biases, run.calibration, run.scaler.scale)
        return predictor.evaluate(test, _find_slots(user_matrix, users), _find_slots(item_matrix, items), threads)

    @override
    def predict(self, users: Int32Array, items: Int32Array) -> Float32Array:
        return self._snapshot.predict(users, items)

    @override
    def get_arrays(self) -> dict[str, Array]:
        return self._snapshot.get_arrays()

    @override
    def find_top_k(self, batch: QueryBatch) -> TopK:
        return self._snapshot.find_top_k(batch)

    @cached_property
    def _snapshot(self) -> FactorScorer:
        return self._run.copy_scorer()


def _find_slots(matrix: FactorMatrix, indices: Int32Array) -> Int32Array:
    # The appended entry maps the unknown index -1 to itself.
    return np.append(matrix.slots, np.int32(-1)).take(indices)
