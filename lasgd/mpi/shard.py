"""The `RatingsShard` of one rank."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import override

import numpy as np

from lasgd.data.ids.id_map import IdMap
from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.mpi.communicator import Communicator
from lasgd.runtime.arrays import Array, Int32Array, Int64Array, compute_offsets, expand_ranges

_MAX_RATINGS_PER_TRANSFER = 1 << 22


class DistributedShard(RatingsShard):
    """`users` holds the users of all ranks, and `row_ranks` the rank that owns each of them."""

    def __init__(self, ratings: Ratings, users: IdMap, row_ranks: Int32Array, communicator: Communicator) -> None:
        super().__init__(ratings)
        self._users, self.row_ranks, self.communicator = users, row_ranks, communicator
        # The degrees need a collective operation, so they are computed here, which every rank reaches.
        self.offsets = compute_offsets(self.degrees[0]), compute_offsets(self.degrees[1])

    @property
    @override
    def id_maps(self) -> tuple[IdMap, IdMap]:
        return self._users, self.ratings._item_map

    @property
    @override
    def is_root(self) -> bool:
        return bool(self.communicator.is_root)

    @property
    def is_local_row(self) -> Array:
        is_local: Array = self.row_ranks == self.communicator.rank
        return is_local

    @override
    def all_gather[T](self, value: T) -> list[T]:
        return self.communicator.all_gather(value)

    @override
    def all_reduce(self, counts: Array) -> Array:
        return self.communicator.all_reduce(counts)

    @override
    def gather_rows(self, local: Array) -> Array:
        return merge_by_rank(self.communicator.all_gather_lazily(local), self.row_ranks)

    def gather_rows_on_root(self, local: Array) -> Array | None:
        by_rank = self.communicator.gather_lazily(local)
        return None if by_rank is None else merge_by_rank(by_rank, self.row_ranks)

    @override
    def select_local_rows(self, array: Array) -> Array:
        local: Array = array[: len(self.row_ranks)][self.is_local_row]
        return local

    @override
    def gather_entries(self, rows: Array, *arrays: Array) -> list[Array]:
        local_rows = np.searchsorted(np.flatnonzero(self.is_local_row), rows[self.is_local_row[rows]])
        entry_ranks = self.row_ranks[rows].repeat(self.degrees[0][rows])
        return [
            merge_by_rank(self.all_gather(local), entry_ranks) for local in super().gather_entries(local_rows, *arrays)
        ]

    @override
    def iterate_groups(self, axis: int, order: Array, labels: Array) -> Iterator[tuple[Array, Int64Array, Array]]:
        degrees = self.degrees[axis]
        local_degrees = self.ratings._pattern.column_degrees if axis else np.where(self.is_local_row, degrees, 0)
        local_offsets = compute_offsets(local_degrees)
        for start, end in pairwise(self.split_for_transfer(compute_offsets(degrees[order]))):
            ids = order[start:end]
            groups = np.arange(len(ids), dtype=np.int32).repeat(local_degrees[ids])
            local_labels = labels[expand_ranges(local_offsets[ids], local_degrees[ids])]
            groups, all_labels = map(np.concatenate, zip(*self.all_gather((groups, local_labels)), strict=True))
            yield np.arange(len(ids)), compute_offsets(degrees[ids]), all_labels[np.argsort(groups, kind="stable")]

    def split_for_transfer(self, offsets: Int64Array) -> Array:
        """The boundaries of ranges of ids, given their rating `offsets`, that are small enough for one rank to hold."""
        step = min(_MAX_RATINGS_PER_TRANSFER, self.entry_count // (4 * self.communicator.size) + 1)
        return np.unique(np.append(np.searchsorted(offsets, np.arange(0, self.entry_count, step)), len(offsets) - 1))


def merge_by_rank(by_rank: Iterable[Array], ranks: Int32Array) -> Array:
    """Entry `i` of the result is the next unused entry of the array of rank `ranks[i]`."""
    for rank, local in enumerate(by_rank):
        if not rank:
            merged = np.empty((len(ranks), *local.shape[1:]), local.dtype)
        merged[ranks == rank] = local
    return merged
