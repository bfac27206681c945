"""Ranking metrics of top-k lists against each user's relevant test items."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.selection import EntrySelection
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime.arrays import Int32Array

_MAX_RESULTS_PER_CHUNK = 1 << 20


@dataclass(frozen=True)
class RankingEvaluation:
    """Ranking metrics, averaged over the test users who have a relevant item; see `Model.evaluate_ranking`.

    Attributes
    ----------
    recall : float
        Hits divided by the user's number of relevant items.
    precision : float
        Hits divided by `n`.
    ndcg : float
        Normalized discounted cumulative gain, with binary relevance.
    map : float
        Mean average precision.
    n : int
        The length of the lists.
    users : int
        The number of users that were averaged over.
    unknown_share : float
        The fraction of the relevant pairs whose user or item the model does not know.
    seen_count : int
        The number of otherwise relevant test pairs that were left out, because they are in the training data.
    """

    recall: float
    precision: float
    ndcg: float
    map: float
    n: int
    users: int
    unknown_share: float
    seen_count: int


class RankingTest:
    """The relevant pairs of `test`, for all its users or for at most `max_user_count` evenly spaced ones.

    `batch` has a row for each user of `test`, and `item_indices` the model's index of each of its items. The pairs in
    `batch.seen` are left out, because no list can contain them.
    """

    def __init__(
        self,
        test: Ratings,
        feedback: Feedback,
        batch: QueryBatch,
        item_indices: Int32Array,
        *,
        min_value: float | None = None,
        max_user_count: int | None = None,
    ) -> None:
        self._batch, self._item_indices, self._seen_count = batch, item_indices, 0
        is_relevant = test.values > feedback.relevance_threshold if min_value is None else test.values >= min_value
        if not is_relevant.any():
            raise ValueError(f"no test value is high enough to be relevant; the maximum is {test.values.max():g}")
        if batch.seen is not None:
            is_seen = is_relevant & batch.seen.contains(*test._pattern.expand_labels(batch.rows, item_indices))
            self._seen_count, is_relevant = int(np.count_nonzero(is_seen)), is_relevant & ~is_seen
            if not is_relevant.any():
                raise ValueError(
                    f"all {self._seen_count:,} relevant test pairs are in the training data, which lists exclude; "
                    "evaluate on pairs that were held out"
                )
        self._relevant = test._pattern if is_relevant.all() else EntrySelection(test._pattern, is_relevant).pattern
        users = np.flatnonzero(self._relevant.row_degrees).astype(np.int32)
        self._users = users[:: -(-len(users) // (max_user_count or len(users)))]

    def evaluate(self, find_top_k: Callable[[QueryBatch], TopK]) -> RankingEvaluation:
        relevant, batch, item_indices = self._relevant, self._batch, self._item_indices
        n, item_count = batch.k, len(batch.candidate_degrees)
        # The extra last entry maps the index -1, which pads a short list.
        test_columns = np.full(item_count + 1, -1, np.int32)
        test_columns[item_indices[item_indices >= 0]] = np.flatnonzero(item_indices >= 0)

        width = min(n, item_count)
        ranks = np.arange(1, min(n, max(width, relevant.column_count)) + 1)
        discounts = 1 / np.log2(ranks + 1)
        sums, chunk_size = np.zeros(4), _MAX_RESULTS_PER_CHUNK // width + 1
        for users in np.split(self._users, range(chunk_size, len(self._users), chunk_size)):
            lists = test_columns[find_top_k(batch._replace(rows=batch.rows[users], k=width)).indices]
            hits = relevant.locate(users.repeat(width), lists.ravel())[1].reshape(lists.shape)
            hit_counts, relevant_counts = hits.cumsum(axis=1), relevant.row_degrees[users]
            max_hit_counts = np.minimum(relevant_counts, len(ranks))
            ndcgs = (hits * discounts[:width]).sum(axis=1) / discounts.cumsum()[max_hit_counts - 1]
            average_precisions = (hits * hit_counts / ranks[:width]).sum(axis=1) / max_hit_counts
            recalls, precisions = hit_counts[:, -1] / relevant_counts, hit_counts[:, -1] / n
            sums += np.sum([recalls, precisions, ndcgs, average_precisions], axis=1)
        unknown_share = float(np.logical_or(*relevant.expand_labels(batch.rows < 0, item_indices < 0)).mean())
        recall, precision, ndcg, average_precision = (sums / len(self._users)).tolist()
        return RankingEvaluation(
            recall, precision, ndcg, average_precision, n, len(self._users), unknown_share, self._seen_count
        )
