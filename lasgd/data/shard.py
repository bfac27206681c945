"""The ratings that one process holds, with the collective operations that combine the results of all processes."""

from collections.abc import Iterator
from functools import cached_property

from lasgd.data.ids.id_map import IdMap
from lasgd.data.ratings import Ratings
from lasgd.runtime.arrays import Array, Int32Array, Int64Array, expand_ranges


class RatingsShard:
    """The shard of a single process, which holds all the ratings.

    The shard of a subclass holds complete rows and the ids of all columns. `ratings` is local to the process, while
    `id_maps`, `degrees`, `offsets` and `entry_count` describe the global matrix.
    """

    def __init__(self, ratings: Ratings) -> None:
        self.ratings = ratings

    @property
    def id_maps(self) -> tuple[IdMap, IdMap]:
        return self.ratings._id_maps

    @cached_property
    def degrees(self) -> tuple[Int32Array, Int32Array]:
        pattern = self.ratings._pattern
        return self.gather_rows(pattern.row_degrees), self.all_reduce(pattern.column_degrees)

    @cached_property
    def offsets(self) -> tuple[Int64Array, Int64Array]:
        return self.ratings._pattern.row_offsets, self.ratings._pattern.column_offsets

    @property
    def entry_count(self) -> int:
        return self.offsets[0].item(-1)

    @property
    def is_root(self) -> bool:
        """Whether this process reports for all."""
        return True

    def all_gather[T](self, value: T, /) -> list[T]:
        """Returns the `value` of every process, in rank order."""
        return [value]

    def all_reduce(self, counts: Array, /) -> Array:
        """Returns the sum of the integer array `counts` over all processes."""
        return counts

    def gather_rows(self, local_array: Array, /) -> Array:
        """Returns an element per global row, given each process's elements for its local rows."""
        return local_array

    def select_local_rows(self, global_array: Array, /) -> Array:
        """Returns the elements of `global_array` that belong to the rows of this process."""
        return global_array

    def gather_entries(self, rows: Array, *arrays: Array) -> list[Array]:
        """Returns the elements of the ascending global `rows` from each of `arrays`, which have one per local entry."""
        pattern = self.ratings._pattern
        positions = expand_ranges(pattern.row_offsets[rows], pattern.row_degrees[rows])
        return [array[positions] for array in arrays]

    def iterate_groups(self, axis: int, order: Array, labels: Array) -> Iterator[tuple[Array, Int64Array, Array]]:
        """Yields the labels of all global entries of each id in `order`, in batches of consecutive ids.

        `labels` has one label per local entry, sorted by the entry's id on `axis`. A batch consists of the index of
        each id's range, the offsets of the ranges, and the labels that those offsets index.
        """
        yield order, self.offsets[axis], labels
