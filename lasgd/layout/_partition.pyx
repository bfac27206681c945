"""The bin-packing loops of the partitioners."""

from cython.parallel cimport prange
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t

from lasgd.runtime.native.counting cimport advance_cursor
from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

cdef enum:
    PREFETCH_DISTANCE = 32


def pack_greedily(const int64_t[::1] weights, int bin_count) -> object:
    """Assigns each weight in order to the bin with the minimum load (Gülcan, Algorithm 4), and returns the bins."""
    cdef int32_t[::1] assignments = np.empty(weights.shape[0], np.int32)
    # A ring buffer of the bins, in ascending order of load. With descending weights, the bin that was just used
    # nearly always belongs at the back, which makes this faster than a heap.
    cdef int32_t[::1] ring = np.arange(bin_count, dtype=np.int32)
    cdef int64_t[::1] loads = np.zeros(bin_count, np.int64)
    cdef Py_ssize_t step
    cdef int front = 0, index, previous_index, min_bin
    with nogil:
        for step in range(weights.shape[0]):
            min_bin = assignments[step] = ring[front]
            loads[min_bin] += weights[step]
            index = front
            front = front + 1 if front + 1 < bin_count else 0
            while index != front:
                previous_index = (index if index else bin_count) - 1
                if loads[ring[previous_index]] <= loads[min_bin]:
                    break
                ring[index] = ring[previous_index]
                index = previous_index
            ring[index] = min_bin
    return assignments.base


def bundle_ids(const int32_t[::1] degrees, int64_t target_weight) -> tuple:
    """Splits the ids into ranges of about `target_weight` ratings. Returns their offsets and their rating counts."""
    offsets, weights = [0], [0]
    cdef int64_t load = 0
    cdef Py_ssize_t id_index
    for id_index in range(degrees.shape[0]):
        if load and degrees[id_index] and load + degrees[id_index] > target_weight:
            offsets.append(id_index)
            weights.append(load)
            load = 0
        load += degrees[id_index]
    return np.array([*offsets, degrees.shape[0]]), np.array([*weights[1:], load])


def sort_row_parts_by_column(pattern: object, const int32_t[::1] row_parts) -> object:
    """Returns the part of each rating's row, with the ratings sorted by column."""
    cdef const int64_t[::1] row_offsets = pattern.row_offsets
    cdef const int32_t[::1] columns = pattern.columns
    cdef int64_t[::1] cursors = pattern.column_offsets.copy()
    cdef uint16_t[::1] entry_parts = np.empty(columns.shape[0], np.uint16)
    cdef Py_ssize_t row, position
    with nogil:
        for row in range(row_parts.shape[0]):
            for position in range(row_offsets[row], row_offsets[row + 1]):
                entry_parts[advance_cursor(&cursors[columns[position]])] = row_parts[row]
    return entry_parts.base


def pack_by_block_sizes(
    const int64_t[::1] order, const int64_t[::1] offsets, const uint16_t[::1] entry_parts, double[:, ::1] sizes
) -> object:
    """Assigns each id in `order` to the part that minimizes the sum of the squared block sizes (Gülcan, Algorithm 6).

    `entry_parts[offsets[id]:offsets[id + 1]]` are the parts of the id's ratings on the axis that is already fixed.
    `sizes` accumulates the block sizes, indexed by fixed part and part. It holds doubles because they represent these
    sums exactly, and every x86-64 processor has a vector multiply for them. Returns a part for each element of `order`.
    """
    cdef Py_ssize_t fixed_part_count = sizes.shape[0], part_count = sizes.shape[1]
    cdef int32_t[::1] assignments = np.empty(order.shape[0], np.int32)
    cdef int32_t[::1] nonzero_parts = np.empty(fixed_part_count + 1, np.int32)
    cdef double[::1] counts = np.zeros(fixed_part_count), costs = np.empty(part_count)
    cdef Py_ssize_t step, id_index, position, nonzero_count, nonzero_index, part, best_part
    with nogil:
        for step in range(order.shape[0]):
            id_index, nonzero_count = order[step], 0
            prefetch(&offsets[order[min(step + 16, order.shape[0] - 1)]])
            prefetch(&entry_parts[0] + offsets[order[min(step + 8, order.shape[0] - 1)]])
            for position in range(offsets[id_index], offsets[id_index + 1]):
                nonzero_parts[nonzero_count] = entry_parts[position]
                nonzero_count += counts[entry_parts[position]] == 0
                counts[entry_parts[position]] += 1
            # Equation 4.1 without its squared counts, which are the same for every part.
            costs[:] = 0
            for nonzero_index in range(nonzero_count):
                add_scaled(
                    &costs[0], &sizes[nonzero_parts[nonzero_index], 0], counts[nonzero_parts[nonzero_index]], part_count
                )
            best_part = 0
            for part in range(1, part_count):
                best_part = part if costs[part] < costs[best_part] else best_part
            assignments[step] = best_part
            for nonzero_index in range(nonzero_count):
                sizes[nonzero_parts[nonzero_index], best_part] += counts[nonzero_parts[nonzero_index]]
                counts[nonzero_parts[nonzero_index]] = 0
    return assignments.base


cdef inline void add_scaled(double* totals, const double* terms, double scale, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        totals[index] += scale * terms[index]


def find_rarest_columns(pattern: object, const int32_t[::1] column_degrees, int thread_count) -> object:
    """Returns each row's column of the minimum degree, the first one among equals, or 0 for an empty row."""
    cdef const int64_t[::1] row_offsets = pattern.row_offsets
    cdef const int32_t[::1] columns = pattern.columns
    cdef int32_t[::1] rarest_columns = np.zeros(row_offsets.shape[0] - 1, np.int32)
    cdef Py_ssize_t row, position, last_position = columns.shape[0] - 1
    cdef int64_t min_key
    for row in prange(rarest_columns.shape[0], nogil=True, schedule="static", num_threads=thread_count):
        # A key has the degree in its upper half and the column in its lower half.
        min_key = <int64_t>INT32_MAX << 32
        for position in range(row_offsets[row], row_offsets[row + 1]):
            prefetch(&column_degrees[columns[min(position + PREFETCH_DISTANCE, last_position)]])
            min_key = min(min_key, <int64_t>column_degrees[columns[position]] << 32 | columns[position])
        rarest_columns[row] = <int32_t>min_key
    return rarest_columns.base


def assign_groups_cyclically(
    const int32_t[::1] groups, const int32_t[::1] weights, const int32_t[::1] group_order, int bin_count,
    int cycle_count,
) -> object:
    """Returns the bin of each element, whose group is in `groups`.

    The elements are sorted by the position of their group in `group_order`. That sequence is split into
    `bin_count * cycle_count` ranges of equal weight, which go to the bins in turn.
    """
    cdef int32_t[::1] assignments = np.empty(groups.shape[0], np.int32)
    cdef int64_t[::1] cursors = np.zeros(group_order.shape[0], np.int64)
    cdef int64_t total_weight = 0
    cdef Py_ssize_t index, last_index = groups.shape[0] - 1
    with nogil:
        for index in range(groups.shape[0]):
            prefetch(&cursors[groups[min(index + PREFETCH_DISTANCE, last_index)]])
            cursors[groups[index]] += weights[index]
        for index in range(group_order.shape[0]):
            cursors[group_order[index]], total_weight = total_weight, total_weight + cursors[group_order[index]]
        for index in range(groups.shape[0]):
            prefetch(&cursors[groups[min(index + PREFETCH_DISTANCE, last_index)]])
            assignments[index] = cursors[groups[index]] * bin_count * cycle_count // total_weight % bin_count
            cursors[groups[index]] += weights[index]
    return assignments.base
