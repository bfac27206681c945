"""Draws the initial factors of SGD, which is the first touch of their memory."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint64_t

from lasgd.runtime.native.random cimport draw_uint64
from lasgd.runtime.native.uniform cimport fill_uniform_row
from lasgd.sgd.update_types cimport RowState, Step

import numpy as np


def initialize_rows(
    float[:, ::1] factors,
    RowState[::1] states,
    placement: object,
    const int32_t[::1] degrees,
    const int32_t[::1] step_indices,
    const int64_t[::1] rating_offsets,
    int factor_count,
    float minimum,
    float maximum,
    uint64_t key,
    const int32_t[::1] part_workers,
    int threads,
) -> None:
    """Draws each nonempty row uniformly from `minimum` to `maximum`, as a function of `key` and its rating offset.

    A row's rating offset is the number of ratings in the rows before it, so empty rows do not affect the result.
    `step_indices` maps a degree to its index in the step table, and `part_workers` has the thread of each part.
    """
    cdef const int32_t[::1] slot_ids = placement.slot_ids
    cdef const int64_t[::1] slot_offsets = placement.slot_offsets
    cdef Py_ssize_t stride = factors.shape[1], part, slot, row
    cdef int worker
    # The minimum and the spacing of each factor. Both are zero in the padding, which therefore stays zero.
    cdef float[:, ::1] ranges = np.zeros((2, stride), np.float32)
    ranges[0, :factor_count] = minimum
    ranges[1, :factor_count] = (maximum - minimum) / (1 << 24)
    for worker in prange(threads, nogil=True, schedule="static", num_threads=threads):
        for part in range(slot_offsets.shape[0] - 1):
            if part_workers[part] != worker:
                continue
            for slot in range(slot_offsets[part], slot_offsets[part + 1]):
                row = slot_ids[slot]
                if row >= 0 and degrees[row]:
                    states[slot].step_offset = step_indices[degrees[row]] * sizeof(Step)
                    fill_uniform_row(
                        &factors[slot, 0], stride, &ranges[0, 0], &ranges[1, 0], draw_uint64(key, rating_offsets[row])
                    )
