"""The `Scorer` that sums the regression weights of the items in a user's history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.models.lists.strengths import ValueScale
from lasgd.models.scorer import FoldIn, Scorer, reduce_fields
from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.neighbors.entries import expand_rows, transpose_pattern
from lasgd.neighbors.graph import NeighborGraph
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.regression import NeighborRegression, RegressionOptions
from lasgd.neighbors.search import SUM_COUNT, ItemTerms, NeighborSearch, Users, UserTerms
from lasgd.neighbors.similarity import CooccurrenceSimilarity
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime.arrays import Array, Float32Array, Int32Array
from lasgd.runtime.threads import get_default_thread_count

# Popularity orders the items that no edge reaches, and is too small to outweigh an edge that matters.
_POPULARITY_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class ItemItemScorer(Scorer):
    histories: Histories
    graph: NeighborGraph
    popularities: Float32Array  # each item's total strength, per user of the training data
    value_scale: ValueScale
    options: RegressionOptions

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_fields(self)

    @property
    @override
    def feedback(self) -> Feedback:
        return Feedback.IMPLICIT

    @property
    @override
    def requires_seen_items(self) -> bool:
        return True

    @override
    def predict(self, users: Int32Array, items: Int32Array) -> Float32Array:
        return self._search.predict(self._users, users, items)

    @override
    def get_arrays(self) -> dict[str, Array]:
        graph, repeat_scores = self.graph, self.histories.repeat_scores
        return {
            "strengths": self.histories.strengths,
            **({} if repeat_scores is None else {"repeat_scores": repeat_scores}),
            "edge_counts": graph.pattern.row_degrees,
            "edge_targets": graph.pattern.columns,
            "edge_weights": graph.weights,
            "edge_cosines": graph.cosines,
            "popularities": self.popularities,
        }

    @override
    def describe(self) -> dict[str, int]:
        return {"neighbors": self.options.neighbors}

    @override
    def describe_choices(self) -> dict[str, str]:
        return {"values": self.value_scale.value_type}

    @override
    def find_top_k(self, batch: QueryBatch) -> TopK:
        return self._search.find_top_k(self._users, batch)

    @override
    def find_similar(self, axis: int, batch: QueryBatch) -> TopK:
        return (self._item_similarity if axis == ITEM_AXIS else self._user_similarity).search(batch)

    @override
    def convert_fold_in_data(self, name: str, ratings: Ratings) -> Ratings:
        return self.value_scale.convert_fold_in_data(name, ratings)

    @override
    def fold_in(self, update: FoldIn) -> ItemItemScorer:
        return self.add_histories(
            update, Histories(update.ratings._pattern, self.value_scale.compute_strengths(update.ratings))
        )

    def add_histories(self, update: FoldIn, added: Histories) -> ItemItemScorer:
        """`added` has the pattern of `update.ratings`. A new item gets the edges that end at it, and no others."""
        axis, extension, pattern = update.axis, update.extension, self.histories.pattern
        index_map, cells = extension.encode_old_ids().compute_indices(), [expand_rows(pattern), pattern.columns]
        cells[axis] = index_map[cells[axis]]
        is_kept = np.isin(cells[axis], extension.indices, invert=True, kind="table")
        shape = len(update.degrees[USER_AXIS]), len(update.degrees[ITEM_AXIS])
        histories = self.histories.merge((cells[0], cells[1]), is_kept, added, update.find_cells(), shape)
        if axis == USER_AXIS:
            return replace(self, histories=histories)
        cooccurrence = Cooccurrence(histories.pattern, histories.strengths, get_default_thread_count())
        regression = NeighborRegression(cooccurrence, self.options, extension.indices)
        edges = regression.create_edges(regression.solve())
        graph = self.graph.replace_targets(index_map, extension.indices, edges, shape[ITEM_AXIS])
        popularities = extension.extend_array(self.popularities, compute_popularities(histories)[extension.indices])
        return replace(self, histories=histories, graph=graph, popularities=popularities)

    def compute_sums(self, users: Int32Array, items: Int32Array) -> Float32Array:
        """The sums of `ItemTerms` for a row of `items` for each of `users`, along a new last axis."""
        sums, offsets = np.zeros((items.size, SUM_COUNT), np.float32), np.arange(len(users) + 1) * items.shape[1]
        self._search.score_ranges(self._users, users, offsets, items.ravel(), sums)
        return sums.reshape(*items.shape, SUM_COUNT)

    @property
    def _users(self) -> Users:
        return Users(self.histories, _create_user_terms)

    @cached_property
    def _search(self) -> NeighborSearch:
        item_count, coefficients = len(self.popularities), np.eye(1, 2 * SUM_COUNT, dtype=np.float32)[0]
        biases, scales = _POPULARITY_WEIGHT * self.popularities, np.ones(item_count, np.float32)
        terms = ItemTerms(np.zeros((item_count, 1), np.float32), biases, scales, coefficients)
        return NeighborSearch(self.graph, terms, self.popularities, 0)

    @cached_property
    def _item_similarity(self) -> CooccurrenceSimilarity:
        pattern, strengths, _ = self.histories
        return CooccurrenceSimilarity(Cooccurrence(pattern, strengths, get_default_thread_count()))

    @cached_property
    def _user_similarity(self) -> CooccurrenceSimilarity:
        pattern, positions = transpose_pattern(self.histories.pattern)
        strengths = self.histories.strengths[positions]
        return CooccurrenceSimilarity(Cooccurrence(pattern, strengths, get_default_thread_count()))


def compute_popularities(histories: Histories) -> Float32Array:
    return histories.compute_totals(ITEM_AXIS) / np.float32(np.count_nonzero(histories.pattern.row_degrees))


def _create_user_terms(rows: Int32Array) -> UserTerms:
    return UserTerms(np.zeros((len(rows), 1), np.float32), np.ones(len(rows), np.float32))
