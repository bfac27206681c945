# The two steps that every counting sort shares, and binary search in a sorted array.
from libc.stdint cimport int32_t, int64_t


cdef inline void convert_counts_to_offsets(int64_t* counts, Py_ssize_t size) noexcept nogil:
    """Replaces `counts` by their exclusive prefix sums."""
    cdef int64_t start = 0
    cdef Py_ssize_t bucket
    for bucket in range(size):
        counts[bucket], start = start, start + counts[bucket]


cdef inline int64_t advance_cursor(int64_t* cursor) noexcept nogil:
    """Increments `cursor` and returns its previous value."""
    cdef int64_t position = cursor[0]
    cursor[0] = position + 1
    return position


cdef inline Py_ssize_t find_lower_bound(
    const int32_t* sorted_values, Py_ssize_t start, Py_ssize_t end, int32_t value
) noexcept nogil:
    """Returns the first index in [`start`, `end`) whose element is at least `value`, or `end`. It is branchless."""
    cdef Py_ssize_t size = end - start
    while size > 1:
        start += size // 2 * (sorted_values[start + size // 2 - 1] < value)
        size -= size // 2
    return start + (sorted_values[start] < value) if size else start
