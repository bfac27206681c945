"""Samples ids in proportion to their degrees."""

from libc.stdint cimport int64_t

import numpy as np


def sample_ids(const int64_t[::1] offsets, int64_t max_count) -> tuple:
    """Returns the ids that hold up to `max_count` evenly spaced entries, and the number of those that each holds."""
    cdef Py_ssize_t id_count = offsets.shape[0] - 1, index, size = 0
    cdef int64_t step = offsets[id_count] // max_count + 1, position = 0
    cdef int64_t[::1] ids = np.empty(min(id_count, max_count), np.int64), counts = np.empty_like(ids.base)
    with nogil:
        for index in range(id_count):
            if position < offsets[index + 1]:
                ids[size], counts[size] = index, (offsets[index + 1] - position + step - 1) // step
                position += counts[size] * step
                size += 1
    return ids.base[:size], counts.base[:size]
