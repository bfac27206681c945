# Fills a row of factors with uniform random numbers that depend only on a key.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from lasgd.runtime.native.simd cimport LANES, load, store


cdef inline void fill_uniform_row(
    float* row, Py_ssize_t stride, const float* minimum, const float* spacing, uint64_t key
) noexcept nogil:
    """Sets each factor to its `minimum` plus its `spacing` times a random integer below 2**24."""
    cdef float uniform[LANES]
    cdef Py_ssize_t vector, offset
    cdef int lane
    cdef uint32_t x
    for vector in range((stride + LANES - 1) // LANES):
        offset = vector * LANES
        for lane in range(LANES):
            # 32-bit mixing, with the constants of MurmurHash3's finalizer, vectorizes on every instruction set.
            x = <uint32_t>key + <uint32_t>(offset + lane) * 0x9E3779B9U
            x = (x ^ (x >> 16)) * 0x85EBCA6BU ^ <uint32_t>(key >> 32)
            x = (x ^ (x >> 13)) * 0xC2B2AE35U
            uniform[lane] = <int32_t>((x ^ (x >> 16)) >> 8)
        store(
            row + offset, load(uniform, LANES) * load(spacing + offset, stride) + load(minimum + offset, stride), stride
        )
