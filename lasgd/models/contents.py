"""The contents of a model, addressed by index: ids, seen items and scorers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lasgd.data.columns import Column
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.models.history import History
from lasgd.models.scorer import Scorer
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime.arrays import BoolArray, Int32Array
from lasgd.runtime.messages import warn_caller


@dataclass(frozen=True, eq=False)
class ModelContents:
    users: Vocabulary
    items: Vocabulary
    seen: SeenItems | None
    scorers: tuple[Scorer, ...]
    value_range: tuple[float, float]  # of the training ratings
    history: History
    trainer_record: dict[str, Any]  # the method, its options and the instruction set

    @property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        return self.users, self.items

    @property
    def prediction_scorer(self) -> Scorer:
        """Answers `predict` and `evaluate`."""
        return self.scorers[0]

    @property
    def ranking_scorer(self) -> Scorer:
        """Answers `recommend`, `evaluate_ranking` and similarity queries."""
        return self.scorers[-1]

    @property
    def feedback(self) -> Feedback:
        return self.prediction_scorer.feedback

    def find_indices(self, ratings: Ratings) -> tuple[Int32Array, Int32Array]:
        """The index of each user and of each item of `ratings`; -1 for an unknown id."""
        return self.users.find_indices(ratings._user_map.storage), self.items.find_indices(ratings._item_map.storage)

    def compute_seen_mask(self, ratings: Ratings) -> BoolArray:
        """Marks the entries of `ratings` whose pair is among the seen items; none if those are not stored."""
        if self.seen is None:
            return np.zeros(len(ratings), np.bool_)
        return self.seen.contains(*ratings._pattern.expand_labels(*self.find_indices(ratings)))

    def create_batch(
        self,
        users: Int32Array,
        k: int,
        allow: Column | None = None,
        exclude: Column | None = None,
        include_seen: bool = False,
    ) -> QueryBatch:
        """A batch of recommendation queries. `allow` and `exclude` are item ids."""
        if self.seen is None and not include_seen:
            warn_caller("this model does not store the users' seen items, so lists do not exclude them")
        allowed = self.items.create_mask(allow, exclude)
        return QueryBatch(users, k, self.items.degrees, allowed, None if include_seen else self.seen)
