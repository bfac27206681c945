"""Sorts ratings into the blocks of the grid."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from lasgd.layout.entries cimport Entry
from lasgd.runtime.native.counting cimport advance_cursor, convert_counts_to_offsets
from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

cdef enum:
    # In rows. The rows of a part need not be consecutive, so their ratings are prefetched.
    PREFETCH_DISTANCE = 16


def group_by_part(const int32_t[::1] assignments, int part_count) -> tuple:
    """Returns the ids sorted by part, the offset of each part among them, and each id's rank within its part."""
    cdef int64_t[::1] offsets = np.zeros(part_count + 1, np.int64), sizes = np.zeros(part_count, np.int64)
    cdef int32_t[::1] sorted_ids = np.empty(assignments.shape[0], np.int32)
    cdef int32_t[::1] ranks = np.empty(assignments.shape[0], np.int32)
    cdef Py_ssize_t index
    with nogil:
        for index in range(assignments.shape[0]):
            ranks[index] = advance_cursor(&sizes[assignments[index]])
        offsets[:part_count] = sizes
        convert_counts_to_offsets(&offsets[0], part_count + 1)
        for index in range(assignments.shape[0]):
            sorted_ids[offsets[assignments[index]] + ranks[index]] = index
    return sorted_ids.base, offsets.base, ranks.base


cdef inline int64_t find_upcoming_position(
    const int64_t[::1] row_offsets, const int32_t[::1] sorted_ids, Py_ssize_t index
) noexcept nogil:
    """Returns the offset of the row PREFETCH_DISTANCE after `index`, and prefetches the offset of a later one."""
    cdef Py_ssize_t last_index = sorted_ids.shape[0] - 1
    prefetch(&row_offsets[sorted_ids[min(index + 2 * PREFETCH_DISTANCE, last_index)]])
    return row_offsets[sorted_ids[min(index + PREFETCH_DISTANCE, last_index)]]


def count_block_sizes(pattern: object, rows: object, columns: object, int64_t[:, ::1] sizes, int thread_count) -> None:
    """Adds the number of ratings in each block to `sizes`."""
    cdef const int64_t[::1] row_offsets = pattern.row_offsets, part_offsets = rows.offsets
    cdef const int32_t[::1] column_indices = pattern.columns, sorted_ids = rows.sorted_ids
    cdef const int32_t[::1] column_parts = columns.assignments
    cdef Py_ssize_t part, index, position
    for part in prange(sizes.shape[0], nogil=True, schedule="static", num_threads=thread_count):
        for index in range(part_offsets[part], part_offsets[part + 1]):
            prefetch(&column_indices[0] + find_upcoming_position(row_offsets, sorted_ids, index))
            for position in range(row_offsets[sorted_ids[index]], row_offsets[sorted_ids[index] + 1]):
                sizes[part, column_parts[column_indices[position]]] += 1


def fill_blocks(
    pattern: object,
    const float[::1] values,
    rows: object,
    columns: object,
    int64_t[:, ::1] cursors,
    Entry[::1] entries,
    const int32_t[::1] workers,
    int thread_count,
) -> None:
    """Writes each block's ratings sorted by row and then column, with each id replaced by its rank within its part.

    This is the first touch of `entries`, so each row part is written by the thread that `workers` assigns to it.
    """
    cdef const int64_t[::1] row_offsets = pattern.row_offsets, part_offsets = rows.offsets
    cdef const int32_t[::1] column_indices = pattern.columns, sorted_ids = rows.sorted_ids
    cdef const int32_t[::1] column_parts = columns.assignments, column_ranks = columns.ranks
    cdef Py_ssize_t part, index, position
    cdef Entry* entry
    cdef int worker
    for worker in prange(thread_count, nogil=True, schedule="static", num_threads=thread_count):
        for part in range(cursors.shape[0]):
            if workers[part] != worker:
                continue
            for index in range(part_offsets[part], part_offsets[part + 1]):
                position = find_upcoming_position(row_offsets, sorted_ids, index)
                prefetch(&column_indices[0] + position)
                prefetch(&values[0] + position)
                for position in range(row_offsets[sorted_ids[index]], row_offsets[sorted_ids[index] + 1]):
                    entry = &entries[advance_cursor(&cursors[part, column_parts[column_indices[position]]])]
                    prefetch(entry + 16)
                    entry.row = index - part_offsets[part]
                    entry.column = column_ranks[column_indices[position]]
                    entry.value = values[position]
