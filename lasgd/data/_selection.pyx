"""Compacts the entries that a mask selects, preserving their order."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t

from lasgd.data.ids.keys cimport word_t

import numpy as np


def compute_row_offsets(
    const uint8_t[::1] mask, const int64_t[::1] source_offsets, int64_t[::1] target_offsets, int threads
) -> object:
    """Writes the row offsets of the selected entries to `target_offsets`.

    Returns the boundaries of each thread's chunk: among all entries in row 0, and among the selected ones in row 1.
    """
    cdef Py_ssize_t row_count = source_offsets.shape[0] - 1, row, position, chunk
    cdef int64_t[:, ::1] boundaries = np.zeros((2, threads + 1), np.int64)
    cdef int64_t count
    for chunk in prange(threads, nogil=True, schedule="static", num_threads=threads):
        count = 0
        for row in range(row_count * chunk // threads, row_count * (chunk + 1) // threads):
            for position in range(source_offsets[row], source_offsets[row + 1]):
                count = count + mask[position]
            target_offsets[row + 1] = count
        boundaries[0, chunk + 1] = source_offsets[row_count * (chunk + 1) // threads]
        boundaries[1, chunk + 1] = count
    target_offsets[0] = 0
    for chunk in range(threads):
        boundaries[1, chunk + 1] += boundaries[1, chunk]
    for chunk in prange(1, threads, nogil=True, schedule="static", num_threads=threads):
        for row in range(row_count * chunk // threads, row_count * (chunk + 1) // threads):
            target_offsets[row + 1] += boundaries[1, chunk]
    return boundaries.base


def copy_selected(
    const uint8_t[::1] mask, const int64_t[:, ::1] boundaries, const word_t[::1] source, word_t[::1] target
) -> None:
    """Copies the selected elements of `source` to `target`. `boundaries` is from `compute_row_offsets`."""
    cdef Py_ssize_t chunk, position, cursor, end
    cdef int chunk_count = boundaries.shape[1] - 1
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        position, cursor, end = boundaries[0, chunk], boundaries[1, chunk], boundaries[1, chunk + 1]
        while cursor < end:
            # The next entry overwrites an unselected one, so no branch depends on the mask.
            target[cursor] = source[position]
            cursor, position = cursor + mask[position], position + 1
