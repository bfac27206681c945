"""The interface between a `Model` and what a trainer has learned."""

from abc import abstractmethod
from dataclasses import fields
from typing import Any, NamedTuple, Protocol

import numpy as np

from lasgd.data.axes import USER_AXIS
from lasgd.data.feedback import Feedback
from lasgd.data.ids.extension import IdMapExtension
from lasgd.data.ratings import Ratings
from lasgd.evaluation.rating_errors import Evaluation, summarize_errors
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.exhaustive import search_exhaustively
from lasgd.runtime.arrays import Array, BoolArray, Float32Array, Int32Array, Int64Array


class FoldIn(NamedTuple):
    """Ids to add to one axis of a scorer, or to refresh there."""

    axis: int
    ratings: Ratings  # only those whose id on the other axis is known
    fixed_indices: Int32Array  # the model's index of each id of `ratings` on the other axis
    rows: Int64Array  # the ids of `ratings` on `axis` that have ratings
    extension: IdMapExtension  # inserts `rows` into the model's ids
    degrees: tuple[Int32Array, Int32Array]  # of the users and the items of the new model
    is_new_entry: BoolArray  # for each rating, whether its pair is new to the model
    value_range: tuple[float, float]  # of the old and the new ratings

    def find_cells(self) -> tuple[Int32Array, Int32Array]:
        """The new model's index of each rating's user and item."""
        indices = np.zeros(self.ratings.shape[self.axis], np.int32)
        indices[self.rows] = self.extension.indices
        labels = (indices, self.fixed_indices) if self.axis == USER_AXIS else (self.fixed_indices, indices)
        return self.ratings._pattern.expand_labels(*labels)


class Scorer(Protocol):
    """Scores users and items by index, where -1 is an unknown id. Immutable, so threads can share one.

    A subclass must define the three abstract members. It overrides the others for speed or to support more.
    """

    @property
    @abstractmethod
    def feedback(self) -> Feedback:
        """Whether the scores are ratings or preferences learned from implicit feedback."""

    @abstractmethod
    def predict(self, users: Int32Array, items: Int32Array) -> Float32Array:
        """The score of each (user, item) pair."""

    @abstractmethod
    def get_arrays(self) -> dict[str, Array]:
        """The learned arrays, by their names in a model file."""

    @property
    def requires_seen_items(self) -> bool:
        """Whether it scores from the model's seen items, which a model file must then store."""
        return False

    @property
    def components(self) -> tuple[Scorer, ...]:
        """The scorers that it combines."""
        return ()

    def describe_choices(self) -> dict[str, str]:
        """What its trainer derived from the data, for `lasgd info`."""
        return {}

    def describe(self) -> dict[str, int]:
        """The sizes that `repr(model)` and `lasgd info` show."""
        return {}

    def find_top_k(self, batch: QueryBatch) -> TopK:
        """The best items for each user of `batch`."""
        return search_exhaustively(self.predict, batch)

    def evaluate(self, test: Ratings, users: Int32Array, items: Int32Array, threads: int | None = None) -> Evaluation:
        """The errors of `predict`. `users` and `items` hold the index of each user and item of `test`."""
        pair_users, pair_items = test._pattern.expand_labels(users, items)
        errors = self.predict(pair_users, pair_items).astype(np.float64) - test.values
        unknown_count = int(np.count_nonzero((pair_users | pair_items) < 0))
        return summarize_errors(float(np.square(errors).sum()), float(np.abs(errors).sum()), unknown_count, len(test))

    def find_similar(self, axis: int, batch: QueryBatch) -> TopK:
        """The most similar other users or items for each row of `batch`."""
        raise TypeError(f"{type(self).__name__} does not define similarities")

    def convert_fold_in_data(self, name: str, ratings: Ratings) -> Ratings:
        """Checks the argument `name`, and returns it as `fold_in` reads it."""
        return self.feedback.convert_fold_in_data(name, ratings)

    def fold_in(self, update: FoldIn) -> Scorer:
        """A new scorer that also covers the ids of `update`."""
        raise TypeError(f"{type(self).__name__} does not support fold-in")


def reduce_fields(scorer: Any) -> tuple[Any, ...]:
    """The `__reduce__` of a dataclass, which leaves out the search indexes that it has cached."""
    return type(scorer), tuple(getattr(scorer, field.name) for field in fields(scorer))


def nest_arrays(name: str, scorer: Scorer) -> dict[str, Array]:
    """The arrays of `scorer`, for the `get_arrays` of a scorer that contains it."""
    return {f"{name}/{array_name}": array for array_name, array in scorer.get_arrays().items()}
