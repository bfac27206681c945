"""The two meanings that the values of a `Ratings` can have, and what follows from each."""

import math
from enum import Enum

from lasgd.data.duplicates import DuplicatePolicy
from lasgd.data.ratings import EVENTS_METHOD_HINT, Ratings, check_ratings
from lasgd.data.selection import count_entries
from lasgd.runtime.arrays import Int32Array
from lasgd.runtime.messages import Option, OptionError


class Feedback(Enum):
    EXPLICIT = "ratings"
    IMPLICIT = "implicit feedback"

    @property
    def default_duplicates(self) -> DuplicatePolicy | None:
        """The policy for duplicate pairs when a command reads a file: quantities are summed."""
        return "sum" if self is Feedback.IMPLICIT else None

    @property
    def relevance_threshold(self) -> float:
        """A test value above this is relevant. A rating of 0 is a rating, but a count of 0 is no event."""
        return 0 if self is Feedback.IMPLICIT else -math.inf

    def check_test_data(self, name: str, ratings: Ratings) -> None:
        check_ratings(name, ratings, require_values=self is Feedback.EXPLICIT)
        if self is Feedback.EXPLICIT and ratings._has_event_weights:
            raise OptionError(
                t"{name} must have ratings, got events that were read with {Option('event_weights')}; "
                t"{EVENTS_METHOD_HINT}"
            )

    def check_training_data(self, name: str, ratings: Ratings) -> None:
        self.check_test_data(name, ratings)
        if self is Feedback.IMPLICIT:
            _check_quantities(ratings)

    def convert_fold_in_data(self, name: str, ratings: Ratings) -> Ratings:
        """Checks `ratings`. Equal values are ratings here, as a new user may give every item the top rating."""
        check_ratings(name, ratings)
        if self is Feedback.EXPLICIT:
            ratings = ratings._restore_constant_values()
        self.check_training_data(name, ratings)
        return ratings

    def check_value_range(self, minimum: float, maximum: float, entry_count: int) -> None:
        """Raises if a model of ratings would fit its training data without error and learn nothing."""
        if self is Feedback.EXPLICIT and minimum == maximum and entry_count > 1:
            raise ValueError(
                f"all {entry_count:,} training values are {minimum:g}, so they are events and not ratings; "
                f"{EVENTS_METHOD_HINT}"
            )

    def count_events(self, ratings: Ratings) -> tuple[Int32Array, Int32Array] | None:
        """Each user's and item's number of pairs with an event, or None if the degrees are those numbers."""
        if self is Feedback.EXPLICIT or ratings.values.all():
            return None
        return count_entries(ratings._pattern, ratings.values > 0)


def _check_quantities(ratings: Ratings) -> None:
    if dropped_count := ratings._dropped_duplicate_count:
        raise OptionError(
            t"{dropped_count:,} duplicates of a (user, item) pair were dropped from these ratings, with their "
            t"quantities; create the ratings with {Option('duplicates', 'sum')} or another policy"
        )
    if (minimum := float(ratings.values.min())) < 0:
        raise ValueError(
            f"implicit feedback cannot be negative, but the minimum value is {minimum:g}; "
            "drop the negative values, or train ALS or SGD, which fit ratings"
        )
    if not ratings.values.any():
        raise ValueError("every value is 0, which means no event; omit the values to count each pair as one event")
