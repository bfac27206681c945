"""Computes integer sums over the ratings, which do not depend on the number of threads."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from lasgd.runtime.native.random cimport draw_uint64


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"


def sum_powers(const float[::1] values, double minimum, double ticks_per_unit, uint64_t[:, ::1] sums) -> None:
    """Sums the ticks of `values - minimum` and their squares per chunk. Each sum is a low word and a high word."""
    cdef Py_ssize_t entry_count = values.shape[0], chunk
    cdef int chunk_count = sums.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        sum_chunk(
            &values[0], entry_count * chunk // chunk_count, entry_count * (chunk + 1) // chunk_count,
            minimum, ticks_per_unit, &sums[chunk, 0]
        )


cdef void sum_chunk(
    const float* values, Py_ssize_t start, Py_ssize_t end, double minimum, double ticks_per_unit, uint64_t* sums
) noexcept nogil:
    cdef uint128 tick_sum = 0, square_sum = 0, ticks
    cdef Py_ssize_t position
    for position in range(start, end):
        ticks = <uint64_t><int64_t>((values[position] - minimum) * ticks_per_unit + 0.5)
        tick_sum += ticks
        square_sum += ticks * ticks
    sums[0], sums[1] = <uint64_t>tick_sum, <uint64_t>(tick_sum >> 64)
    sums[2], sums[3] = <uint64_t>square_sum, <uint64_t>(square_sum >> 64)


def sum_hashes(pattern: object, const int64_t[::1] row_keys, const uint32_t[::1] value_bits, int threads) -> int:
    """Returns the sum of the hashes of all entries, modulo 2**64."""
    cdef const int64_t[::1] row_offsets = pattern.row_offsets
    cdef const int32_t[::1] columns = pattern.columns
    cdef Py_ssize_t row, position
    cdef uint64_t total = 0
    for row in prange(row_offsets.shape[0] - 1, nogil=True, schedule="static", num_threads=threads):
        for position in range(row_offsets[row], row_offsets[row + 1]):
            total += draw_uint64(draw_uint64(row_keys[row], columns[position]), value_bits[position])
    return total


def sum_margins(
    pattern: object,
    const float[::1] values,
    double origin,
    double ticks_per_unit,
    double max_ticks,
    double square_factor,
    int64_t[::1] row_sums,
    int64_t[:, ::1] column_sums,
) -> None:
    """Sums the clipped ticks per row, and per column for each chunk of rows. Integer sums do not depend on order.

    With a `square_factor` other than 0, each term is the square of the clipped ticks times that factor.
    """
    cdef const int64_t[::1] row_offsets = pattern.row_offsets
    cdef const int32_t[::1] columns = pattern.columns
    cdef Py_ssize_t row_count = row_sums.shape[0], row, position
    cdef int chunk_count = column_sums.shape[0], chunk
    cdef int64_t ticks, row_sum
    cdef double unrounded_ticks
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        for row in range(row_count * chunk // chunk_count, row_count * (chunk + 1) // chunk_count):
            row_sum = 0
            for position in range(row_offsets[row], row_offsets[row + 1]):
                unrounded_ticks = (values[position] - origin) * ticks_per_unit
                unrounded_ticks = min(max(unrounded_ticks, -max_ticks), max_ticks)
                if square_factor:
                    unrounded_ticks = unrounded_ticks * unrounded_ticks * square_factor
                ticks = <int64_t>unrounded_ticks
                row_sum = row_sum + ticks
                column_sums[chunk, columns[position]] += ticks
            row_sums[row] = row_sum
