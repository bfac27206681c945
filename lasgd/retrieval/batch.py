"""The input and the output of a top-k search."""

from typing import NamedTuple

import numpy as np

from lasgd.retrieval._seen import SeenView
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime.arrays import BoolArray, Float32Array, Int32Array


class QueryBatch(NamedTuple):
    """Queries with their filters. A single query, a list and a command's stream all take this form."""

    rows: Int32Array  # the index of each query; -1 for an unknown user
    k: int
    candidate_degrees: Int32Array  # a candidate without training ratings is never returned
    allowed: BoolArray | None = None  # a mask over the candidates, for all queries
    seen: SeenItems | None = None  # the candidates that each row must not get

    @property
    def has_unknown_rows(self) -> bool:
        # For one query, a NumPy reduction would take a tenth of the whole call.
        return bool((self.rows.item() if len(self.rows) == 1 else self.rows.min(initial=0)) < 0)

    @property
    def seen_view(self) -> SeenView | None:
        return None if self.seen is None else self.seen.view

    def mask_biases(self, biases: Float32Array) -> Float32Array:
        """Returns the candidates' `biases` with minus infinity, which excludes a candidate, where not `allowed`."""
        return biases if self.allowed is None else np.where(self.allowed, biases, -np.inf)

    def select_rows(self, selector: BoolArray | slice) -> QueryBatch:
        return self._replace(rows=self.rows[selector])


class TopK(NamedTuple):
    """One row per query, in descending order of score. A row with fewer than `k` results ends in indices of -1."""

    indices: Int32Array
    scores: Float32Array

    @classmethod
    def allocate(cls, batch: QueryBatch) -> TopK:
        shape = len(batch.rows), batch.k
        return cls(np.empty(shape, np.int32), np.empty(shape, np.float32))

    def set_rows(self, selector: BoolArray | slice, results: TopK) -> None:
        self.indices[selector], self.scores[selector] = results
