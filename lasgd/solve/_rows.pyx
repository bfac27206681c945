"""Copies entries into the order in which the solver reads them."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from lasgd.runtime.native.counting cimport advance_cursor
from lasgd.runtime.native.intrinsics cimport prefetch

cdef enum:
    PREFETCH_DISTANCE = 16  # in entries
    ROW_PREFETCH_DISTANCE = 4


def gather_rows(
    pattern: object, const float[::1] source_values, const int32_t[::1] column_slots, rows: object, int threads
) -> None:
    """Fills `rows` from `pattern` and `source_values`, and replaces each column with its slot."""
    cdef const int64_t[::1] source_offsets = pattern.row_offsets, offsets = rows.offsets
    cdef const int64_t[::1] task_boundaries = rows.task_boundaries
    cdef const int32_t[::1] slot_ids = rows.order.slot_ids, source_columns = pattern.columns
    cdef int32_t[::1] columns = rows.columns
    cdef float[::1] values = rows.values
    cdef Py_ssize_t last_row = offsets.shape[0] - 2, task, row, shift, position
    for task in prange(task_boundaries.shape[0] - 1, nogil=True, schedule="dynamic", num_threads=threads):
        for row in range(task_boundaries[task], task_boundaries[task + 1]):
            position = source_offsets[slot_ids[min(row + ROW_PREFETCH_DISTANCE, last_row)]]
            prefetch(&source_columns[position])
            prefetch(&source_values[position])
            shift = source_offsets[slot_ids[row]] - offsets[row]
            for position in range(offsets[row], offsets[row + 1]):
                columns[position] = column_slots[source_columns[position + shift]]
                values[position] = source_values[position + shift]


def count_columns(rows: object, const int64_t[::1] boundaries, int64_t[:, ::1] counts) -> None:
    """Counts the entries of each column in each chunk of rows that `boundaries` delimits."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] columns = rows.columns
    cdef Py_ssize_t chunk, position
    cdef int chunk_count = counts.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=max(chunk_count, 1)):
        for position in range(offsets[boundaries[chunk]], offsets[boundaries[chunk + 1]]):
            counts[chunk, columns[position]] += 1


def scatter_columns(rows: object, const int64_t[::1] boundaries, int64_t[:, ::1] cursors, transposed: object) -> None:
    """Fills `transposed` from `rows`. `cursors` has each chunk's first output position in each column."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] columns = rows.columns
    cdef const float[::1] values = rows.values
    cdef int32_t[::1] output_columns = transposed.columns
    cdef float[::1] output_values = transposed.values
    cdef Py_ssize_t chunk, row, position, output_position
    cdef int chunk_count = cursors.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        for row in range(boundaries[chunk], boundaries[chunk + 1]):
            for position in range(offsets[row], offsets[row + 1]):
                prefetch(&cursors[chunk, columns[position + 2 * PREFETCH_DISTANCE]])
                output_position = cursors[chunk, columns[position + PREFETCH_DISTANCE]]
                prefetch(&output_columns[0] + output_position)
                prefetch(&output_values[0] + output_position)
                output_position = advance_cursor(&cursors[chunk, columns[position]])
                output_columns[output_position] = row
                output_values[output_position] = values[position]
