"""Permutes and compacts the rows of a matrix in place, in parallel."""

from cython.parallel cimport prange
from libc.math cimport fabsf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

cdef enum:
    # Saving a copy of one row in this many splits the permutation's cycles into chains that share no row.
    SAVE_INTERVAL = 256
    # The number of chains that one thread follows at once, so that their cache misses overlap.
    MAX_ACTIVE_CHAINS = 32
    CHAINS_PER_TASK = 1024


def permute_rows(float[:, ::1] rows, int32_t[::1] sources, int thread_count) -> None:
    """Moves row `sources[i]` to `i`. Leaves `sources` as the identity."""
    cdef const float[:, ::1] saved_rows = np.array(rows[::SAVE_INTERVAL])
    cdef float[::1] temporary_row = np.empty(rows.shape[1], np.float32)
    cdef Py_ssize_t stride = rows.shape[1], chain_count = saved_rows.shape[0]
    cdef Py_ssize_t task_count = chain_count // CHAINS_PER_TASK + 1
    cdef Py_ssize_t task, cycle_start, target, source
    for task in prange(task_count, nogil=True, schedule="dynamic", num_threads=thread_count):
        follow_chains(
            &rows[0, 0], stride, &sources[0], &saved_rows[0, 0],
            chain_count * task // task_count, chain_count * (task + 1) // task_count,
        )
    with nogil:
        # Only the cycles that contain no saved row remain.
        for cycle_start in range(rows.shape[0]):
            if sources[cycle_start] == cycle_start:
                continue
            copy_row(&temporary_row[0], &rows[cycle_start, 0], stride)
            target = cycle_start
            while sources[target] != target:
                source, sources[target] = sources[target], target
                copy_row(&rows[target, 0], &temporary_row[0] if source == cycle_start else &rows[source, 0], stride)
                target = source


cdef void follow_chains(
    float* rows, Py_ssize_t stride, int32_t* sources, const float* saved_rows, Py_ssize_t chain, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t pending_targets[MAX_ACTIVE_CHAINS]
    cdef Py_ssize_t pending_sources[MAX_ACTIVE_CHAINS]
    cdef Py_ssize_t active_count = 0, active_index = 0, target, source, line_offset
    while active_count or chain < end:
        if active_count < MAX_ACTIVE_CHAINS and chain < end:
            active_index, target = active_count, chain * SAVE_INTERVAL
            active_count, chain = active_count + 1, chain + 1
        else:
            active_index = active_index + 1 if active_index + 1 < active_count else 0
            target, source = pending_targets[active_index], pending_sources[active_index]
            if source % SAVE_INTERVAL == 0:
                copy_row(rows + target * stride, saved_rows + source // SAVE_INTERVAL * stride, stride)
                active_count -= 1
                pending_targets[active_index] = pending_targets[active_count]
                pending_sources[active_index] = pending_sources[active_count]
                continue
            copy_row(rows + target * stride, rows + source * stride, stride)
            target = source
        source, sources[target] = sources[target], target
        pending_targets[active_index], pending_sources[active_index] = target, source
        prefetch(sources + source)
        for line_offset in range(0, min(stride, 128), 16):
            prefetch(rows + source * stride + line_offset)


cdef inline void copy_row(float* target, const float* source, Py_ssize_t stride) noexcept nogil:
    memcpy(target, source, stride * sizeof(float))


def compact_rows(
    float[:, ::1] rows, Py_ssize_t row_count, Py_ssize_t width, float scale, float limit, int thread_count
) -> bool:
    """Scales the first `row_count` rows and removes the padding after their first `width` elements.

    Returns whether every element then has a magnitude below `limit`.
    """
    cdef float* values = &rows[0, 0]
    cdef Py_ssize_t stride = rows.shape[1], start = 0, end, row, out_of_range = 0
    with nogil:
        while start < row_count:
            # The rows of one batch are all written below the source of the first, so they can be copied in any order.
            end = row_count if width == stride else min(row_count, max(start + 1, start * stride // width))
            for row in prange(start, end, schedule="static", num_threads=thread_count if end - start > 4096 else 1):
                out_of_range += copy_scaled(values + row * width, values + row * stride, width, scale, limit)
            start = end
    return out_of_range == 0


cdef inline int copy_scaled(
    float* target, const float* source, Py_ssize_t width, float scale, float limit
) noexcept nogil:
    cdef Py_ssize_t factor
    cdef int out_of_range = 0
    cdef float value
    for factor in range(width):
        value = target[factor] = source[factor] * scale
        out_of_range |= not fabsf(value) < limit
    return out_of_range
