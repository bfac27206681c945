"""The `Scorer` that blends factors, the neighbor graph, popularity and time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.lists import blend as names
from lasgd.models.lists.blend import (
    SCALING_FEATURE_COUNT,
    Blend,
    combine_features,
    compute_repeat_features,
    compute_scales,
)
from lasgd.models.lists.events import EventSummary, summarize_events
from lasgd.models.lists.item_item_scorer import ItemItemScorer
from lasgd.models.lists.timeline import Timeline
from lasgd.models.scorer import FoldIn, Scorer, nest_arrays, reduce_fields
from lasgd.neighbors.search import ItemTerms, NeighborSearch, Users, UserTerms
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.index import compute_row_norms
from lasgd.runtime.arrays import Array, Float32Array, Int32Array

_NORM_SAMPLE_SIZE = 1 << 10


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer):
    """A score is a log-odds of being the user's next item, up to a constant for each user.

    `user_totals`, `item_counts` and `repeat_rates` are those of `EventSummary`. Fold-in leaves the other ids'
    unchanged, and so their scores.
    """

    neighbors: ItemItemScorer
    factors: FactorScorer
    blend: Blend
    timeline: Timeline | None
    user_totals: Float32Array
    item_counts: Float32Array
    repeat_rates: Float32Array | None = None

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

    @property
    @override
    def components(self) -> tuple[Scorer, ...]:
        return self.neighbors, self.factors

    @override
    def predict(self, users: Int32Array, items: Int32Array) -> Float32Array:
        return self._search.predict(self._users, users, items)

    @override
    def get_arrays(self) -> dict[str, Array]:
        return {
            **nest_arrays("neighbors", self.neighbors),
            **nest_arrays("factors", self.factors),
            "centers": self.blend.centers,
            "scales": self.blend.scales,
            "gram_matrix": self.blend.gram_matrix,
            "user_totals": self.user_totals,
            "item_counts": self.item_counts,
            **({} if self.timeline is None else {"time_quantiles": self.timeline.quantiles}),
            **({} if self.repeat_rates is None else {"repeat_rates": self.repeat_rates}),
        }

    @override
    def describe(self) -> dict[str, int]:
        return self.factors.describe() | self.neighbors.describe()

    @override
    def describe_choices(self) -> dict[str, str]:
        shown = names.UNSEEN_WEIGHTS if self.repeat_rates is None else names.WEIGHT_NAMES
        weights = (f"{name}={self.blend.weights[name]:g}" for name in shown if self.timeline or "trend" not in name)
        times = "not used" if self.timeline is None else f"used, with a half-life of {self.timeline.half_life:g}"
        return self.neighbors.describe_choices() | {"times": times, "weights": ",".join(weights)}

    @override
    def find_top_k(self, batch: QueryBatch) -> TopK:
        return self._search.find_top_k(self._users, batch)

    @override
    def find_similar(self, axis: int, batch: QueryBatch) -> TopK:
        return self.factors.find_similar(axis, batch)

    @override
    def convert_fold_in_data(self, name: str, ratings: Ratings) -> Ratings:
        return self.neighbors.convert_fold_in_data(name, ratings)

    @override
    def fold_in(self, update: FoldIn) -> BlendScorer:
        user_totals = None if update.axis == USER_AXIS else self.user_totals[update.fixed_indices]
        events = summarize_events(update.ratings, self.neighbors.value_scale, self.timeline, user_totals)
        extend_array, rows, histories = update.extension.extend_array, update.rows, events.histories
        if update.axis == USER_AXIS:
            scorer = replace(self, user_totals=extend_array(self.user_totals, events.user_totals[rows]))
        else:
            scorer = replace(self, item_counts=extend_array(self.item_counts, events.item_counts[rows]))
            if self.repeat_rates is not None:
                scorer = replace(
                    scorer, repeat_rates=extend_array(self.repeat_rates, events.compute_repeat_rates()[rows])
                )
        factors = self.factors.fold_in(update._replace(ratings=update.ratings._with_values(histories.strengths)))
        scorer = replace(scorer, factors=factors)
        histories = histories._replace(repeat_scores=scorer.compute_repeat_scores(events, *update.find_cells()))
        return replace(scorer, neighbors=self.neighbors.add_histories(update, histories))

    @cached_property
    def user_features(self) -> Float32Array:
        return self.blend.compute_user_features(self.user_totals, compute_row_norms(self.factors.users.factors))

    @cached_property
    def item_features(self) -> Float32Array:
        return self.blend.compute_item_features(self.item_counts)

    def compute_repeat_features(self, pair_counts: Float32Array, users: Array, items: Array) -> list[Array]:
        assert self.repeat_rates is not None
        popularities, activities = self.item_features[0][items], self.user_features[0][users]
        return compute_repeat_features(pair_counts, self.repeat_rates[items], popularities, activities)

    def compute_repeat_scores(self, events: EventSummary, users: Int32Array, items: Int32Array) -> Float32Array | None:
        """`users` and `items` have this scorer's indices of the pairs of `events`."""
        if self.repeat_rates is None or events.pair_counts is None:
            return None
        features = self.compute_repeat_features(events.pair_counts, users, items)
        return combine_features(self.blend.select_weights(names.REPEAT_WEIGHTS), features)

    @property
    def _users(self) -> Users:
        return Users(self.neighbors.histories, self._compute_user_terms)

    @cached_property
    def _user_scales(self) -> tuple[Float32Array, ...]:
        return tuple(compute_scales(row[SCALING_FEATURE_COUNT:], self.user_features) for row in self._exponents)

    @property
    def _exponents(self) -> list[Float32Array]:
        return [self.blend.select_weights(group) for group in (names.FACTOR_EXPONENTS, names.GRAPH_EXPONENTS)]

    def _compute_user_terms(self, rows: Int32Array) -> UserTerms:
        """The last element of a vector is the user's activity, and that of an item's vector is its weight."""
        factor_scales, graph_scales = self._user_scales
        vectors = np.empty((len(rows), self.factors.factor_count + 1), np.float32)
        np.multiply(self.factors.users.factors[rows], factor_scales[rows, None], out=vectors[:, :-1])
        vectors[:, -1] = self.user_features[0, rows]
        return UserTerms(vectors, graph_scales[rows])

    @cached_property
    def _search(self) -> NeighborSearch:
        users = np.flatnonzero(self.factors.degrees[USER_AXIS]).astype(np.int32)
        vectors = self._compute_user_terms(users[:: len(users) // _NORM_SAMPLE_SIZE + 1]).vectors
        typical_norm = float(np.median(compute_row_norms(vectors)))
        return NeighborSearch(self.neighbors.graph, self._compute_item_terms(), self._cold_start_scores, typical_norm)

    def _compute_item_terms(self) -> ItemTerms:
        blend, features, factor_count = self.blend, self.item_features, self.factors.factor_count
        factor_scales, graph_scales = (
            compute_scales(row[:SCALING_FEATURE_COUNT], features[:SCALING_FEATURE_COUNT]) for row in self._exponents
        )
        factor_weight, leading_weight = blend.select_weights(names.FACTOR_WEIGHTS) / blend.scales[:2]
        matrix = self.factors.embeddings[ITEM_AXIS].to_solver_matrix(slice(None), 1)
        matrix.transform(factor_weight * np.eye(factor_count) + leading_weight * blend.gram_matrix)
        vectors = np.empty((len(factor_scales), factor_count + 1), np.float32)
        np.multiply(matrix.factors[: len(vectors), :factor_count], factor_scales[:, None], out=vectors[:, :-1])
        vectors[:, -1] = combine_features(blend.select_weights(names.ACTIVITY_WEIGHTS), features)
        biases = combine_features(blend.select_weights(names.ITEM_WEIGHTS), features)
        sum_scales = np.append(blend.scales[2:], np.sqrt(blend.scales[2:]))
        coefficients = np.divide(blend.select_weights(names.GRAPH_WEIGHTS), sum_scales, dtype=np.float32)
        return ItemTerms(vectors, biases, graph_scales, coefficients, blend.weights["seen_gain"])

    @property
    def _cold_start_scores(self) -> Float32Array:
        """Popularity, which with times is the mean of the item's fractions of the medium and the long counts."""
        if self.timeline is None:
            return self.neighbors.popularities
        counts = self.item_counts[:, [3, 5]].T
        return combine_features(0.5 / counts.sum(axis=1, dtype=np.float64).clip(1).astype(np.float32), counts)
