"""Computes rows of the Gram matrix of a sparse matrix, one at a time, and keeps selected entries of each."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from lasgd.neighbors.pointers cimport get_pointer
from lasgd.neighbors.selection cimport create_key, get_key_index, select_largest
from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.counting cimport find_lower_bound
from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

cdef enum:
    PREFETCH_DISTANCE = 4
    PREFETCHED_LINE_COUNT = 4
    # Keeps the threads' buffers on separate cache lines.
    PADDING = 32


cdef struct Matrix:
    const int64_t* row_offsets
    const int32_t* columns
    const float* values
    const int64_t* column_offsets
    const int32_t* rows  # sorted by column
    const uint32_t* positions  # of those entries in `columns` and `values`
    Py_ssize_t column_count


cdef struct Systems:
    const int64_t* neighbor_offsets
    const int32_t* neighbors
    const int64_t* use_offsets  # for each neighbor, the range of the systems that use it
    const int32_t* systems
    const uint32_t* positions  # of those uses in `neighbors`
    const int64_t* triangle_offsets


cdef struct SystemRow:
    const int32_t* neighbors
    float* products
    int64_t size


def select_neighbors(
    cooccurrence, const int32_t[::1] targets, const float[::1] scales, const int64_t[::1] offsets,
    int32_t[::1] neighbors, float[::1] products, int threads,
) -> None:
    """Fills each target's range of `neighbors` with the other columns whose product with it, times `scales`, is
    highest. They are unsorted, and an unused position is not written.
    """
    cdef Matrix matrix = create_matrix(cooccurrence)
    cdef float[:, ::1] sums = np.zeros((threads, matrix.column_count + PADDING), np.float32)
    cdef uint64_t[:, ::1] keys = np.empty((threads, matrix.column_count + PADDING), np.uint64)
    cdef Py_ssize_t index
    for index in prange(targets.shape[0], nogil=True, schedule="dynamic", chunksize=4, num_threads=threads):
        if offsets[index] < offsets[index + 1]:
            select_row(
                matrix, targets[index], &scales[0], &sums[threadid(), 0], &keys[threadid(), 0],
                offsets[index + 1] - offsets[index], &neighbors[offsets[index]], &products[offsets[index]],
            )


def fill_systems(
    cooccurrence, regression, Py_ssize_t first, Py_ssize_t end, float[::1] triangles, float[:, ::1] sums
) -> None:
    """Writes the packed lower triangles of the systems from `first` to `end`. `sums` has zeros for each thread."""
    cdef Matrix matrix = create_matrix(cooccurrence)
    cdef Systems systems = Systems(
        get_pointer[int64_t](regression.neighbors.row_offsets), get_pointer[int32_t](regression.neighbors.columns),
        get_pointer[int64_t](regression.uses.row_offsets), get_pointer[int32_t](regression.uses.columns),
        get_pointer[uint32_t](regression.use_positions), get_pointer[int64_t](regression.triangle_offsets),
    )
    cdef Py_ssize_t column
    cdef int threads = sums.shape[0]
    for column in prange(matrix.column_count, nogil=True, schedule="dynamic", chunksize=16, num_threads=threads):
        fill_rows(matrix, systems, column, first, end, &sums[threadid(), 0], &triangles[0])


def mark_largest(
    const int64_t[::1] offsets, const float[::1] scores, Py_ssize_t count, Py_ssize_t max_size, uint8_t[::1] mask,
    int threads,
) -> None:
    """Marks the `count` highest of the non-negative `scores` in each range, of which none exceeds `max_size`."""
    cdef uint64_t[:, ::1] keys = np.empty((threads, max_size + PADDING), np.uint64)
    cdef Py_ssize_t row, size, position
    for row in prange(offsets.shape[0] - 1, nogil=True, schedule="dynamic", chunksize=256, num_threads=threads):
        size = offsets[row + 1] - offsets[row]
        for position in range(size):
            keys[threadid(), position] = create_key(scores[offsets[row] + position], position)
        select_largest(&keys[threadid(), 0], size, count)
        for position in range(min(size, count)):
            mask[offsets[row] + get_key_index(keys[threadid(), position])] = True


cdef Matrix create_matrix(cooccurrence):
    by_row, by_column = cooccurrence.by_row, cooccurrence.by_column
    return Matrix(
        get_pointer[int64_t](by_row.row_offsets), get_pointer[int32_t](by_row.columns),
        get_pointer[float](cooccurrence.values), get_pointer[int64_t](by_column.row_offsets),
        get_pointer[int32_t](by_column.columns), get_pointer[uint32_t](cooccurrence.positions), by_row.column_count,
    )


cdef inline int64_t get_row_end(Matrix matrix, int64_t entry, bint is_triangular) noexcept nogil:
    return matrix.positions[entry] + <int64_t>1 if is_triangular else matrix.row_offsets[matrix.rows[entry] + 1]


cdef inline int64_t accumulate_row(Matrix matrix, int32_t column, bint is_triangular, float* sums) noexcept nogil:
    """Adds row `column` of the Gram matrix, up to its diagonal if `is_triangular`. Returns the number of terms."""
    cdef int64_t entry, position, start, end, last = matrix.column_offsets[column + 1] - 1, term_count = 0
    cdef float scale
    for entry in range(matrix.column_offsets[column], last + 1):
        prefetch(matrix.row_offsets + matrix.rows[min(entry + 2 * PREFETCH_DISTANCE, last)])
        start = matrix.row_offsets[matrix.rows[min(entry + PREFETCH_DISTANCE, last)]]
        for position in range(PREFETCHED_LINE_COUNT):
            prefetch(matrix.columns + start + position * CACHE_LINE_FLOATS)
            prefetch(matrix.values + start + position * CACHE_LINE_FLOATS)
        prefetch(matrix.values + matrix.positions[min(entry + PREFETCH_DISTANCE, last)])
        start, end = matrix.row_offsets[matrix.rows[entry]], get_row_end(matrix, entry, is_triangular)
        scale, term_count = matrix.values[matrix.positions[entry]], term_count + end - start
        for position in range(start, end):
            sums[matrix.columns[position]] += scale * matrix.values[position]
    return term_count


cdef void select_row(
    Matrix matrix, int32_t target, const float* scales, float* sums, uint64_t* keys, Py_ssize_t capacity,
    int32_t* neighbors, float* products,
) noexcept nogil:
    cdef Py_ssize_t size = 0, index
    cdef int64_t entry, position
    cdef int32_t column
    cdef float product
    cdef int64_t term_count = accumulate_row(matrix, target, False, sums)
    sums[target] = 0
    if 2 * term_count > matrix.column_count:
        for column in range(matrix.column_count):
            keys[size] = create_key(sums[column] * scales[column], column)
            size += sums[column] > 0
    else:
        # A negative sum marks a column that has its key.
        for entry in range(matrix.column_offsets[target], matrix.column_offsets[target + 1]):
            for position in range(matrix.row_offsets[matrix.rows[entry]], get_row_end(matrix, entry, False)):
                column = matrix.columns[position]
                product = sums[column]
                keys[size], sums[column] = create_key(product * scales[column], column), -abs(product)
                size += product > 0
    select_largest(keys, size, capacity)
    for index in range(min(size, capacity)):
        neighbors[index] = get_key_index(keys[index])
        products[index] = abs(sums[neighbors[index]])
    for index in range(size):
        sums[get_key_index(keys[index])] = 0


cdef inline SystemRow locate_row(Systems systems, int64_t use, Py_ssize_t first, float* triangles) noexcept nogil:
    cdef SystemRow row
    cdef int64_t offset = systems.neighbor_offsets[systems.systems[use]]
    row.neighbors, row.size = systems.neighbors + offset, systems.positions[use] - offset + 1
    offset = systems.triangle_offsets[systems.systems[use]] - systems.triangle_offsets[first]
    row.products = triangles + offset + row.size * (row.size - 1) // 2
    return row


cdef inline void prefetch_row(SystemRow row) noexcept nogil:
    cdef int64_t line
    for line in range(row.size // CACHE_LINE_FLOATS + 2):
        prefetch(row.neighbors + line * CACHE_LINE_FLOATS)
        prefetch(row.products + line * CACHE_LINE_FLOATS)


cdef void fill_rows(
    Matrix matrix, Systems systems, int32_t column, Py_ssize_t first, Py_ssize_t end, float* sums, float* triangles
) noexcept nogil:
    """Writes the row of `column` in each system that uses it. Neighbors are sorted, so the row ends at `column`."""
    cdef int64_t use, entry, position, index
    cdef int64_t first_use = find_lower_bound(
        systems.systems, systems.use_offsets[column], systems.use_offsets[column + 1], first
    )
    cdef int64_t end_use = find_lower_bound(systems.systems, first_use, systems.use_offsets[column + 1], end)
    cdef SystemRow row
    if first_use == end_use:
        return
    for use in range(first_use, min(first_use + PREFETCH_DISTANCE, end_use)):
        prefetch_row(locate_row(systems, use, first, triangles))
    cdef int64_t term_count = accumulate_row(matrix, column, True, sums)
    for use in range(first_use, end_use):
        prefetch_row(locate_row(systems, min(use + PREFETCH_DISTANCE, end_use - 1), first, triangles))
        row = locate_row(systems, use, first, triangles)
        for index in range(row.size):
            row.products[index] = sums[row.neighbors[index]]
    if 16 * term_count > column:
        memset(sums, 0, (column + 1) * sizeof(float))
        return
    for entry in range(matrix.column_offsets[column], matrix.column_offsets[column + 1]):
        for position in range(matrix.row_offsets[matrix.rows[entry]], get_row_end(matrix, entry, True)):
            sums[matrix.columns[position]] = 0
