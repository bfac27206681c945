"""Samples an exact number of positions from each range, without replacement."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t, uint64_t

from lasgd.runtime.native.random cimport draw_uint64


def sample_ranges(
    const int64_t[::1] offsets, const int64_t[::1] quotas, uint64_t key, uint8_t[::1] mask, int threads
) -> None:
    """Marks `quotas[index]` positions of range `index` in `mask`. Every subset is equally likely."""
    cdef Py_ssize_t index, position
    cdef int64_t remaining
    cdef double uniform
    for index in prange(quotas.shape[0], nogil=True, schedule="guided", num_threads=threads):
        remaining = quotas[index]
        for position in range(offsets[index], offsets[index + 1]):
            uniform = <int64_t>(draw_uint64(key, position) >> 12) * 2.0 ** -52
            mask[position] = uniform * (offsets[index + 1] - position) < remaining
            remaining = remaining - mask[position]
