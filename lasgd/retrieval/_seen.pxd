# The fields of `seen.SeenItems` as pointers, and the membership test that search kernels inline.
from libc.stdint cimport int32_t, int64_t

from lasgd.runtime.native.counting cimport find_lower_bound


cdef struct SeenLists:
    const int32_t* base
    const int32_t* appended
    const int64_t* offsets
    const int32_t* counts
    const int32_t* base_index_map  # or NULL
    Py_ssize_t base_size, base_index_map_size


cdef class SeenView:
    cdef SeenLists lists
    cdef tuple arrays  # keeps the pointers valid


cdef inline bint is_seen(const SeenLists* seen, Py_ssize_t user, int32_t item) noexcept nogil:
    cdef Py_ssize_t offset = seen.offsets[user], count = seen.counts[user]
    if offset >= seen.base_size:
        return find_index(seen.appended + (offset - seen.base_size), count, item) >= 0
    if seen.base_index_map:
        item = find_index(seen.base_index_map, seen.base_index_map_size, item)
    return find_index(seen.base + offset, count, item) >= 0


cdef inline Py_ssize_t find_index(const int32_t* sorted_values, Py_ssize_t size, int32_t value) noexcept nogil:
    """Returns -1 if `value` is absent."""
    cdef Py_ssize_t index = find_lower_bound(sorted_values, 0, size, value)
    return index if index < size and sorted_values[index] == value else -1
