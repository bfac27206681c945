"""The `Scorer` whose scores are biases plus an inner product of factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from lasgd.data.axes import AXIS_NAMES, ITEM_AXIS, USER_AXIS
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.selection import count_entries
from lasgd.evaluation.rating_errors import Evaluation
from lasgd.models.contents import ModelContents
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.predictor import Calibration, Predictor
from lasgd.models.factors.refit import Solution, solve_rows
from lasgd.models.factors.similarity import SimilaritySearch
from lasgd.models.scorer import FoldIn, Scorer, reduce_fields
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.index import QueryVectors, compute_norms, create_query_vectors
from lasgd.retrieval.streaming_index import StreamingIndex
from lasgd.runtime.arrays import Array, Float32Array, Int32Array
from lasgd.runtime.messages import warn_caller
from lasgd.solve.outliers import MAX_DEVIATIONS
from lasgd.solve.scaler import TargetScaler

_NORM_SAMPLE_SIZE = 1 << 10


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer):
    """`predict` clips its scores as `calibration` specifies; `find_top_k` does not."""

    users: Embedding
    items: Embedding
    degrees: tuple[Int32Array, Int32Array]
    calibration: Calibration
    scaler: TargetScaler
    # For implicit feedback with values of 0, each user's and item's number of pairs whose value is above 0.
    event_counts: tuple[Int32Array, Int32Array] | None = None
    # False for imported factors, whose degrees only mark the known ids.
    has_training_degrees: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_fields(self)

    @property
    def embeddings(self) -> tuple[Embedding, Embedding]:
        return self.users, self.items

    @property
    def factor_count(self) -> int:
        return int(self.users.factors.shape[1])

    @property
    @override
    def feedback(self) -> Feedback:
        return self.users.objective.loss.feedback

    @override
    def predict(self, users: Int32Array, items: Int32Array) -> Float32Array:
        return self._predictor.predict(users, items)

    @override
    def get_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, embedding in zip(AXIS_NAMES, self.embeddings, strict=True):
            arrays |= {f"{name}_factors": embedding.factors, f"{name}_biases": embedding.biases}
        if self.event_counts is not None:
            arrays |= {
                f"{name}_event_counts": counts for name, counts in zip(AXIS_NAMES, self.event_counts, strict=True)
            }
        return arrays

    @override
    def describe(self) -> dict[str, int]:
        return {"factors": self.factor_count}

    @override
    def evaluate(self, test: Ratings, users: Int32Array, items: Int32Array, threads: int | None = None) -> Evaluation:
        return self._predictor.evaluate(test, users, items, threads)

    @override
    def find_top_k(self, batch: QueryBatch) -> TopK:
        index = self._item_index
        if not batch.has_unknown_rows:
            return self._search_known_users(index, batch)
        results, is_known = TopK.allocate(batch), batch.rows >= 0
        results.set_rows(~is_known, index.search_cold_start(batch, self._cold_start_scores))
        results.set_rows(is_known, self._search_known_users(index, batch.select_rows(is_known)))
        return results

    @override
    def find_similar(self, axis: int, batch: QueryBatch) -> TopK:
        return (self._item_similarity if axis == ITEM_AXIS else self._user_similarity).search(batch)

    @override
    def fold_in(self, update: FoldIn) -> FactorScorer:
        old, extension = self.embeddings[update.axis], update.extension
        factors, biases, outlier_count = self.solve_rows(update.ratings, update.axis, update.fixed_indices)
        if outlier_count:
            warn_caller(
                f"clipped {outlier_count:,} of {len(update.ratings):,} ratings, which are over {MAX_DEVIATIONS:g} "
                "standard deviations from their expected values; check that they are in the units of training"
            )
        factors = extension.extend_array(old.factors, factors[update.rows])
        biases = extension.extend_array(old.biases, biases[update.rows])
        scorer = self.with_embedding(update.axis, Embedding(factors, biases, old.objective), update.degrees)
        calibration = self.calibration.with_range(*update.value_range)
        return replace(scorer, calibration=calibration, event_counts=self._extend_event_counts(update))

    def solve_rows(self, ratings: Ratings, axis: int, fixed_indices: Int32Array) -> Solution:
        """Fits the ids of `ratings` on `axis`. `fixed_indices` holds this scorer's index of those on the other axis."""
        objective, fixed = self.embeddings[axis].objective, self.embeddings[1 - axis]
        fixed_degrees = self.degrees[1 - axis][fixed_indices]
        return solve_rows(ratings, axis, objective, self.scaler, fixed, fixed_indices, fixed_degrees)

    def with_embedding(self, axis: int, embedding: Embedding, degrees: tuple[Int32Array, Int32Array]) -> FactorScorer:
        if axis == USER_AXIS:
            return replace(self, users=embedding, degrees=degrees)
        return replace(self, items=embedding, degrees=degrees)

    def _extend_event_counts(self, update: FoldIn) -> tuple[Int32Array, Int32Array] | None:
        """The model does not store values, so on the fixed axis a refreshed pair counts as it did before."""
        axis, ratings, counts = update.axis, update.ratings, self._evidence_counts
        if self.feedback is Feedback.EXPLICIT or (self.event_counts is None and ratings.values.all()):
            return None
        row_counts = count_entries(ratings._pattern, ratings.values > 0)[axis][update.rows]
        new_counts = count_entries(ratings._pattern, (ratings.values > 0) & update.is_new_entry)[1 - axis]
        extended, fixed = update.extension.extend_array(counts[axis], row_counts), counts[1 - axis].copy()
        np.add.at(fixed, update.fixed_indices, new_counts)
        return (extended, fixed) if axis == USER_AXIS else (fixed, extended)

    def _create_similarity_search(self, axis: int) -> SimilaritySearch:
        counts = self._evidence_counts[axis] if self.has_training_degrees else None
        return SimilaritySearch(self.embeddings[axis].factors, counts)

    @property
    def _evidence_counts(self) -> tuple[Int32Array, Int32Array]:
        return self.event_counts or self.degrees

    # Fold-in changes the degrees on both axes, so these cannot be cached on the shared embedding.
    @cached_property
    def _user_similarity(self) -> SimilaritySearch:
        return self._create_similarity_search(USER_AXIS)

    @cached_property
    def _item_similarity(self) -> SimilaritySearch:
        return self._create_similarity_search(ITEM_AXIS)

    def _search_known_users(self, index: StreamingIndex, batch: QueryBatch) -> TopK:
        results = index.search(self._user_vectors, batch)
        scores = results.scores
        if self.users.objective.has_bias or (scores.item(0) if len(scores) == 1 else scores[:, 0].all()):
            return results
        # A user whose values are all 0 has zero factors, so without biases all items would tie.
        is_zero = ~self.users.factors[batch.rows].any(axis=1)
        results.set_rows(is_zero, index.search(self._user_vectors, batch.select_rows(is_zero), self._cold_start_scores))
        return results

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.users.factors, self.items.factors, self.users.biases, self.items.biases, self.calibration)

    @cached_property
    def _user_vectors(self) -> QueryVectors:
        return create_query_vectors(self.users.factors, self.users.biases, self.calibration.mean)

    @cached_property
    def _item_index(self) -> StreamingIndex:
        # The users' norms affect only the speed of the index, so it remains valid when users are folded in.
        return self.items.get_cached("top-k index", self._create_item_index)

    def _create_item_index(self) -> StreamingIndex:
        users = np.flatnonzero(self.degrees[USER_AXIS])
        norms = np.sort(compute_norms(self.users.factors, users[:: len(users) // _NORM_SAMPLE_SIZE + 1]))
        return StreamingIndex(self.items.factors, self.items.biases, norms[len(norms) // 2])

    @cached_property
    def _cold_start_scores(self) -> Float32Array:
        """For implicit feedback, the fraction of the users who have each item; else the average user's rating."""
        user_count = np.count_nonzero(self.degrees[USER_AXIS])
        if self.feedback is Feedback.IMPLICIT:
            return (self._evidence_counts[ITEM_AXIS] / user_count).astype(np.float32)
        if self.users.objective.has_bias:
            return self.items.biases + np.float32(self.calibration.mean)
        average_user = self.users.factors.sum(axis=0, dtype=np.float64) / user_count
        scores: Float32Array = np.einsum("ij,j->i", self.items.factors, average_user.astype(np.float32))
        return scores


def get_factor_scorer(model: ModelContents) -> FactorScorer:
    return find_factor_scorer(model.scorers)


def find_factor_scorer(scorers: Sequence[Scorer]) -> FactorScorer:
    for scorer in scorers:
        for candidate in (scorer, *scorer.components):
            if isinstance(candidate, FactorScorer):
                return candidate
    raise TypeError(f"this needs a model with factors, but its {type(scorers[0]).__name__} has none")
