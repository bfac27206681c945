# Selects the entries with the highest scores in linear time. A tie goes to the lower index.
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from lasgd.runtime.native.random cimport draw_uint64


cdef inline uint64_t create_key(float score, int32_t index) noexcept nogil:
    """Keys are ordered as their scores, which must not be negative."""
    cdef uint32_t bits
    memcpy(&bits, &score, 4)
    return <uint64_t>bits << 32 | ~<uint32_t>index


cdef inline int32_t get_key_index(uint64_t key) noexcept nogil:
    return ~<uint32_t>key


cdef inline void select_largest(uint64_t* keys, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    """Moves the `count` largest of the distinct `keys` to the front. It is quickselect with a branchless partition."""
    cdef Py_ssize_t first = 0, end = size, boundary, position
    cdef uint64_t pivot, key
    while first < count < end:
        position = first + ((draw_uint64(first, end) >> 32) * (end - first) >> 32)
        pivot, keys[position] = keys[position], keys[end - 1]
        boundary = first
        for position in range(first, end - 1):
            key = keys[position]
            keys[position] = keys[boundary]
            keys[boundary] = key
            boundary += key > pivot
        keys[end - 1] = keys[boundary]
        keys[boundary] = pivot
        if boundary < count:
            first = boundary + 1
        else:
            end = boundary
