# The top k candidates so far, as a binary heap with the worst at its root. A tie goes to the lower index.
from libc.stdint cimport int32_t


cdef inline bint is_better(float score, int32_t index, float other_score, int32_t other_index) noexcept nogil:
    return (score > other_score) | ((score == other_score) & (index < other_index))


cdef inline void replace_root(
    float* scores, int32_t* indices, Py_ssize_t size, float score, int32_t index
) noexcept nogil:
    cdef Py_ssize_t parent = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += is_better(scores[child], indices[child], scores[child + 1], indices[child + 1])
        if not is_better(score, index, scores[child], indices[child]):
            break
        scores[parent], indices[parent] = scores[child], indices[child]
        parent, child = child, 2 * child + 1
    scores[parent], indices[parent] = score, index


cdef inline void sort_heap(float* scores, int32_t* indices, Py_ssize_t size) noexcept nogil:
    """Sorts in place, in descending order of score."""
    cdef Py_ssize_t last
    cdef float score
    cdef int32_t index
    for last in range(size - 1, 0, -1):
        score, index = scores[last], indices[last]
        scores[last], indices[last] = scores[0], indices[0]
        replace_root(scores, indices, last, score, index)
