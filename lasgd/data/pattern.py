"""The compressed sparse row (CSR) pattern of the ratings, and its construction from unordered triples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lasgd.data import _pattern
from lasgd.data.ids.encoding import EncodedIds
from lasgd.runtime.arrays import Array, BoolArray, Int32Array, Int64Array, compute_offsets, make_read_only
from lasgd.runtime.threads import choose_thread_count

# A bucket of this many triples is sorted within the L2 cache.
_BUCKET_SIZE = 1 << 15
# With more buckets, the cache lines and pages that the scatter is filling no longer stay in the L2 cache and the TLB.
# So buckets grow beyond that size instead, until they would no longer be sorted within the L3 cache.
_MAX_FAST_BUCKETS, _MAX_BUCKET_SIZE = 1 << 8, 1 << 19
_MAX_BUCKETS = 1 << 11
# The kernels that only move elements treat them as unsigned integers of the same size in bytes.
WORD_DTYPES: dict[int, type[np.generic]] = {4: np.uint32, 8: np.uint64}


@dataclass(frozen=True, eq=False)
class SparsityPattern:
    """The cells that have a rating. Row `r` has the sorted columns `columns[row_offsets[r]:row_offsets[r + 1]]`."""

    row_offsets: Int64Array
    columns: Int32Array
    column_count: int

    def __post_init__(self) -> None:
        make_read_only(self.row_offsets)
        make_read_only(self.columns)

    @cached_property
    def row_degrees(self) -> Int32Array:
        degrees = np.empty(len(self.row_offsets) - 1, np.int32)
        np.subtract(self.row_offsets[1:], self.row_offsets[:-1], out=degrees, casting="unsafe")
        return make_read_only(degrees)

    @cached_property
    def column_degrees(self) -> Int32Array:
        counts = self.create_column_accumulators(np.int32, choose_thread_count(len(self.columns)))
        _pattern.count_columns(self.columns, counts)
        return make_read_only(counts.sum(axis=0, dtype=np.int32))

    @cached_property
    def column_offsets(self) -> Int64Array:
        """The offset that each column would have if the entries were sorted by column."""
        return make_read_only(compute_offsets(self.column_degrees))

    def get_degrees(self, axis: int) -> Int32Array:
        return self.column_degrees if axis else self.row_degrees

    def create_column_accumulators(self, dtype: type, threads: int) -> Array:
        """Returns zeros of shape (chunks, columns), with a chunk per thread but at least 8 entries per accumulator."""
        chunk_count = max(1, min(threads, len(self.columns) // (8 * self.column_count)))
        return np.zeros((chunk_count, self.column_count), dtype)

    def expand_labels(self, row_labels: Array, column_labels: Array) -> tuple[Array, Array]:
        """Returns the label of each entry's row, and the label of each entry's column."""
        return np.repeat(row_labels, self.row_degrees), column_labels[self.columns]

    def locate(self, rows: Int32Array, columns: Int32Array) -> tuple[Int64Array, BoolArray]:
        """Returns the insertion position of each cell, and whether the cell is present. `rows` must be in range."""
        positions = np.empty(len(rows), np.int64)
        _pattern.find_positions(self, rows, columns, positions, choose_thread_count(len(rows)))
        is_present = (positions < self.row_offsets[rows + 1]) & (self.columns.take(positions, mode="clip") == columns)
        return positions, is_present

    def insert_cells(self, rows: Int32Array, columns: Int32Array) -> SparsityPattern:
        """Returns a pattern that also has the given cells, which must be distinct and absent from this one."""
        order = np.argsort(rows.astype(np.int64) * self.column_count + columns)
        rows, columns = rows[order], columns[order]
        row_offsets = self.row_offsets + compute_offsets(np.bincount(rows, minlength=len(self.row_degrees)))
        return SparsityPattern(
            row_offsets, np.insert(self.columns, self.locate(rows, columns)[0], columns), self.column_count
        )

    def reindex(self, rows: EncodedIds, columns: EncodedIds) -> SparsityPattern:
        """Returns the same cells, with row `i` at the index of entry `i` of `rows`, and likewise for `columns`."""
        new_rows, new_columns = rows.compute_indices(), columns.compute_indices()
        if any((np.diff(indices) < 0).any() for indices in (new_rows, new_columns)):
            row_keys, column_keys = self.expand_labels(rows.keys, columns.keys)
            return build_pattern(rows.with_keys(row_keys), columns.with_keys(column_keys), self.columns)[0]
        degrees = np.zeros(len(rows.ids), np.int32)
        degrees[new_rows] = self.row_degrees
        has_same_columns = len(columns.ids) == self.column_count
        return SparsityPattern(
            compute_offsets(degrees), self.columns if has_same_columns else new_columns[self.columns], len(columns.ids)
        )


def build_pattern(rows: EncodedIds, columns: EncodedIds, payloads: Array) -> tuple[SparsityPattern, Array, int]:
    """Returns the pattern, the four-byte `payloads` in its order, and the number of duplicate entries.

    The duplicates of a pair are adjacent, in input order.
    """
    entry_count, threads = len(payloads), choose_thread_count(len(payloads))
    row_count, column_count = len(rows.ids), len(columns.ids)
    fast_bucket_count = min(entry_count // _BUCKET_SIZE + 1, _MAX_FAST_BUCKETS)
    target_bucket_count = min(max(fast_bucket_count, entry_count // _MAX_BUCKET_SIZE), _MAX_BUCKETS)
    shift = min(16, max(1, row_count // target_bucket_count).bit_length() - 1)
    bucket_count = ((row_count - 1) >> shift) + 1
    threads = min(threads, bucket_count)

    counts = np.zeros((threads, bucket_count), np.int64)
    _pattern.count_buckets(rows, shift, counts)
    offsets = compute_offsets(counts.T)
    cursors = offsets[:-1].reshape(bucket_count, threads).T.copy()

    rows_in_bucket = np.empty(entry_count, np.uint16)
    sorted_columns = np.empty(entry_count, np.int32)
    sorted_payloads = np.empty(entry_count, np.uint32)
    _pattern.scatter_triples(
        rows, columns, payloads.view(np.uint32), shift, cursors, rows_in_bucket, sorted_columns, sorted_payloads
    )
    row_offsets = np.zeros(row_count + 1, np.int64)
    column_bits = max(1, (column_count - 1).bit_length())
    bucket_offsets = offsets[::threads].copy()
    duplicate_count = _pattern.sort_buckets(
        bucket_offsets, shift, column_bits, rows_in_bucket, sorted_columns, sorted_payloads, row_offsets, threads
    )
    pattern = SparsityPattern(row_offsets, sorted_columns, column_count)
    return pattern, sorted_payloads.view(payloads.dtype), duplicate_count


def gather_elements(source: Array, order: Array) -> Array:
    """Returns `source[order]`, using all threads and prefetching, for a long uint32 `order` with random access."""
    if (word_dtype := WORD_DTYPES.get(source.itemsize)) is None:
        return source.take(order)
    target = np.empty(len(order), source.dtype)
    source_words = np.require(source, None, ["C", "A"]).view(word_dtype)
    _pattern.gather_words(source_words, order, target.view(word_dtype), choose_thread_count(len(order)))
    return target
