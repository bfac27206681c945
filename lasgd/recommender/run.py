"""The `TrainingRun` of `Recommender`, which fits the components of a blend whose weights are given."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, override

import numpy as np

from lasgd.als.trainer import ImplicitALS
from lasgd.data.axes import ITEM_AXIS
from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics
from lasgd.item_item.run import ItemItemRun
from lasgd.models.contents import ModelContents
from lasgd.models.factors.scorer import FactorScorer, find_factor_scorer
from lasgd.models.history import History
from lasgd.models.lists.blend import Blend, compute_centers
from lasgd.models.lists.blend_scorer import BlendScorer
from lasgd.models.lists.events import summarize_events
from lasgd.models.lists.strengths import ValueScale
from lasgd.models.lists.timeline import Timeline
from lasgd.neighbors.entries import expand_rows
from lasgd.neighbors.regression import RegressionOptions
from lasgd.recommender.features import estimate_scales
from lasgd.retrieval.index import compute_row_norms
from lasgd.training.run import EpochResult, State, TrainingData, TrainingRun


class BlendSettings(NamedTuple):
    factor_trainer: ImplicitALS
    regression: RegressionOptions
    value_scale: ValueScale
    timeline: Timeline | None
    has_repeats: bool
    weights: Mapping[str, float]
    threads: int


class RecommenderRun(TrainingRun):
    """It solves the neighbor graph at once, and its epochs are those of the factors."""

    def __init__(self, ratings: Ratings, settings: BlendSettings, start: ModelContents | None = None) -> None:
        self._settings, self.events = settings, summarize_events(ratings, settings.value_scale, settings.timeline)
        histories, threads = self.events.histories, settings.threads
        graph_run = ItemItemRun(histories, settings.value_scale, settings.regression, threads)
        graph_run.solve()
        self._neighbors = graph_run.get_scorer()
        del graph_run  # The factors reuse its memory.
        shard = RatingsShard(ratings._with_values(histories.strengths))
        start = start and replace(start, scorers=(start.ranking_scorer,))
        data = TrainingData(shard, compute_statistics(shard, threads), start, threads)
        settings.factor_trainer._check_memory(data)
        self._factor_run = settings.factor_trainer._create_run(data)

    @override
    def run_epoch(self, epoch_index: int) -> EpochResult:
        return self._factor_run.run_epoch(epoch_index)

    @override
    def get_state(self) -> State:
        return self._factor_run.get_state()

    @override
    def set_state(self, state: State) -> None:
        self._factor_run.set_state(state)

    @override
    def get_scorer(self) -> BlendScorer:
        return self._create_scorer(self._factor_run.copy_scorer())

    @override
    def export_scorers(self) -> tuple[BlendScorer]:
        factors = find_factor_scorer(self._factor_run.export_scorers())
        del self._factor_run
        return (self._create_scorer(factors),)

    @override
    def describe(self, history: History) -> dict[str, Any]:
        """A checkpoint must not resume with other strengths or weights, which other times can cause."""
        return {"choices": {"strengths": zlib.crc32(self.events.histories.strengths.data), **self._settings.weights}}

    def _create_scorer(self, factors: FactorScorer) -> BlendScorer:
        settings, events, neighbors = self._settings, self.events, self._neighbors
        products = factors.items.to_solver_matrix(np.flatnonzero(factors.degrees[ITEM_AXIS]), 1).compute_gram()
        gram_matrix = (products / (np.trace(products) or 1)).astype(np.float32)
        scales = estimate_scales(neighbors, factors, gram_matrix)
        centers = compute_centers(events.user_totals, compute_row_norms(factors.users.factors), events.item_counts)
        blend = Blend(settings.weights, centers, scales, gram_matrix)
        scorer = BlendScorer(neighbors, factors, blend, settings.timeline, events.user_totals, events.item_counts)
        if not settings.has_repeats:
            return scorer
        scorer, pattern = replace(scorer, repeat_rates=events.compute_repeat_rates()), events.histories.pattern
        repeat_scores = scorer.compute_repeat_scores(events, expand_rows(pattern), pattern.columns)
        histories = events.histories._replace(repeat_scores=repeat_scores)
        return replace(scorer, neighbors=replace(neighbors, histories=histories))
