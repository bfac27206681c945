"""Scores items from users' histories: an inner product, plus a term from the neighbor graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lasgd.neighbors.graph import NeighborGraph
from lasgd.neighbors.histories import Histories
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.retrieval.index import compute_row_norms, create_query_vectors
from lasgd.retrieval.seen import SeenItems
from lasgd.retrieval.streaming_index import StreamingIndex
from lasgd.runtime.arrays import Float32Array, Int32Array, Int64Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import get_default_thread_count

if TYPE_CHECKING:
    from lasgd.neighbors import _search
else:
    _search = KernelModule("lasgd.neighbors._search")

SUM_COUNT = 4
_USERS_PER_CHUNK, _USERS_PER_THREAD, _PADDING = 1 << 13, 4, 32


class ItemTerms(NamedTuple):
    """An unseen item's score is `bias + vector @ user's vector + scale * user's scale * max(0, graph term)`.

    The graph term is `coefficients` times the item's sums over the history, followed by their square roots. The sums
    are of strength times weight, of strength times cosine, and of the squares of those two. With repeat scores, a
    seen item's score is `seen_gain` times that, plus its repeat score.
    """

    vectors: Float32Array
    biases: Float32Array
    scales: Float32Array
    coefficients: Float32Array
    seen_gain: float = 1.0


class UserTerms(NamedTuple):
    vectors: Float32Array
    scales: Float32Array


class Users(NamedTuple):
    histories: Histories
    compute_terms: Callable[[Int32Array], UserTerms]


class NeighborSearch:
    """Holds only what belongs to the items. Each call passes the users."""

    def __init__(
        self, graph: NeighborGraph, terms: ItemTerms, cold_start_scores: Float32Array, typical_user_norm: float
    ) -> None:
        self._cold_start_scores, self._terms = cold_start_scores, terms
        self._index = StreamingIndex(terms.vectors, terms.biases, typical_user_norm)
        self._find_top_k, self._score_pairs = _search.find_top_k, _search.score_pairs
        self._view = _search.ItemView(graph, terms, compute_row_norms(terms.vectors))
        self._idle_buffers: list[tuple[Float32Array, Int32Array]] = []

    def predict(self, users: Users, pair_users: Int32Array, pair_items: Int32Array) -> Float32Array:
        """A pair with an unknown id scores 0."""
        scores, pairs = np.zeros(len(pair_users), np.float32), np.flatnonzero((pair_users | pair_items) >= 0)
        pairs = pairs[np.argsort(pair_users[pairs], kind="stable")]
        offsets = np.append(np.flatnonzero(np.diff(pair_users[pairs], prepend=-1)), len(pairs))
        scores[pairs] = self.score_ranges(users, pair_users[pairs[offsets[:-1]]], offsets, pair_items[pairs])
        return scores

    def score_ranges(
        self, users: Users, rows: Int32Array, offsets: Int64Array, items: Int32Array, sums: Float32Array | None = None
    ) -> Float32Array:
        """Scores a range of `items` for each of `rows`, and writes each pair's sums to any `sums`."""
        scores = np.empty(len(items), np.float32)
        for start in range(0, len(rows) if len(items) else 0, _USERS_PER_CHUNK):
            chunk = rows[start : start + _USERS_PER_CHUNK]
            queries = self._view, users.histories, users.compute_terms(chunk), chunk
            with self._borrow_buffers(len(chunk)) as buffers:
                self._score_pairs(*queries, offsets[start:], items, scores, sums, *buffers)
        return scores

    def find_top_k(self, users: Users, batch: QueryBatch) -> TopK:
        """An unknown user gets the cold-start scores."""
        results = TopK.allocate(batch)
        for start in range(0, len(batch.rows), _USERS_PER_CHUNK):
            chunk = slice(start, start + _USERS_PER_CHUNK)
            self._search_chunk(users, batch.select_rows(chunk), TopK(results.indices[chunk], results.scores[chunk]))
        return results

    def _search_chunk(self, users: Users, batch: QueryBatch, results: TopK) -> None:
        if not batch.has_unknown_rows:
            self._search_known_users(users, batch, results)
            return
        is_known = batch.rows >= 0
        results.set_rows(~is_known, self._index.search_cold_start(batch, self._cold_start_scores))
        results.set_rows(is_known, self.find_top_k(users, batch.select_rows(is_known)))

    def _search_known_users(self, users: Users, batch: QueryBatch, results: TopK) -> None:
        rows, pattern, terms = batch.rows, users.histories.pattern, users.compute_terms(batch.rows)
        seen = SeenItems(pattern.columns, pattern.columns[:0], pattern.row_offsets[rows], pattern.row_degrees[rows])
        dense_batch = batch._replace(rows=np.arange(len(rows), dtype=np.int32), seen=seen)
        dense = self._index.search(create_query_vectors(terms.vectors), dense_batch)
        allowed = None if batch.allowed is None else batch.allowed.view(np.uint8)
        queries = self._view, users.histories, terms, rows
        with self._borrow_buffers(len(rows)) as buffers:
            self._find_top_k(*queries, allowed, batch.seen is None, dense.indices, *results, *buffers)

    @contextmanager
    def _borrow_buffers(self, user_count: int) -> Iterator[tuple[Float32Array, Int32Array]]:
        """The kernels leave the sums zero. Reusing them saves a single query the page faults of new memory."""
        threads, size = min(get_default_thread_count(), user_count // _USERS_PER_THREAD + 1), len(self._terms.biases)
        try:
            sums, visited = self._idle_buffers.pop()
        except IndexError:
            sums, visited = np.empty(0, np.float32), np.empty(0, np.int32)
        if len(sums) < threads:
            sums = np.zeros((threads, (size + _PADDING) * SUM_COUNT), np.float32)
            visited = np.empty((threads, size + _PADDING), np.int32)
        yield sums[:threads], visited[:threads]
        self._idle_buffers.append((sums, visited))
