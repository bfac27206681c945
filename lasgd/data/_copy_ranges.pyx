"""Copies ranges of rows, with an equal chunk of the target for each thread."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy


def copy_ranges(
    const uint8_t[::1] source,
    uint8_t[::1] target,
    const int64_t[::1] source_offsets,
    const int64_t[::1] target_offsets,
    const int64_t[::1] lengths,
    Py_ssize_t row_bytes,
    int threads,
) -> None:
    """Offsets and lengths are in rows. Each thread copies the intersection of every range with its chunk."""
    cdef Py_ssize_t row_count = target.shape[0] // row_bytes, chunk, index, start, end
    for chunk in prange(threads, nogil=True, schedule="static", num_threads=threads):
        for index in range(lengths.shape[0]):
            start = max(target_offsets[index], row_count * chunk // threads)
            end = min(target_offsets[index] + lengths[index], row_count * (chunk + 1) // threads)
            if start < end:
                memcpy(
                    &target[start * row_bytes],
                    &source[(start - target_offsets[index] + source_offsets[index]) * row_bytes],
                    (end - start) * row_bytes,
                )
