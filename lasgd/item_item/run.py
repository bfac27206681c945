"""The `TrainingRun` of `ItemItem`."""

import math
from typing import override

import numpy as np

from lasgd.models.lists.item_item_scorer import ItemItemScorer, compute_popularities
from lasgd.models.lists.strengths import ValueScale
from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.regression import NeighborRegression, RegressionOptions
from lasgd.training.run import EpochResult, State, TrainingRun


class ItemItemRun(TrainingRun):
    """Its one epoch solves every regression exactly."""

    def __init__(self, histories: Histories, value_scale: ValueScale, options: RegressionOptions, threads: int) -> None:
        self._histories, self._value_scale, self._options = histories, value_scale, options
        self._regression = NeighborRegression(Cooccurrence(histories.pattern, histories.strengths, threads), options)
        self._weights = np.zeros_like(self._regression.products)

    def solve(self) -> None:
        self._weights = self._regression.solve()

    @override
    def run_epoch(self, epoch_index: int) -> EpochResult:
        self.solve()
        pattern = self._histories.pattern
        pair_count = np.count_nonzero(pattern.row_degrees) * np.count_nonzero(pattern.column_degrees)
        return EpochResult(math.sqrt(self._regression.compute_loss(self._weights) / pair_count))

    @override
    def get_state(self) -> State:
        return {"weights": self._weights}

    @override
    def set_state(self, state: State) -> None:
        self._weights = state["weights"]

    @override
    def get_scorer(self) -> ItemItemScorer:
        graph, histories = self._regression.create_graph(self._weights), self._histories
        return ItemItemScorer(histories, graph, compute_popularities(histories), self._value_scale, self._options)
