"""Evaluates a fit in progress on held-out ratings."""

from typing import Any

from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.evaluation.ranking import RankingTest
from lasgd.models.contents import ModelContents
from lasgd.models.history import Epoch
from lasgd.models.scorer import Scorer

# Ranking for every user of a large set would take several times as long as the epoch.
_MAX_RANKED_USERS, _LIST_LENGTH = 30_000, 20


class Validator:
    """`model` supplies the ids and seen items of the training data; its scorers are not used."""

    def __init__(self, validation: Ratings, model: ModelContents, feedback: Feedback, threads: int) -> None:
        self._validation, self._threads = validation, threads
        self._users, self._items = model.find_indices(validation)
        self._ranking_test = None
        if feedback is Feedback.IMPLICIT:
            batch = model.create_batch(self._users, _LIST_LENGTH)
            self._ranking_test = RankingTest(validation, feedback, batch, self._items, max_user_count=_MAX_RANKED_USERS)

    def compute_metrics(self, scorer: Scorer) -> dict[str, Any]:
        """The validation fields of `Epoch`."""
        if self._ranking_test is not None:
            return {"validation_ndcg": self._ranking_test.evaluate(scorer.find_top_k).ndcg}
        return {"validation_rmse": scorer.evaluate(self._validation, self._users, self._items, self._threads).rmse}


def get_validation_score(epoch: Epoch) -> float:
    """Higher is better."""
    return (epoch.validation_ndcg or 0.0) - (epoch.validation_rmse or 0.0)
