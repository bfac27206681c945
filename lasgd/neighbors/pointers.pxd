# Pointers to the data of contiguous arrays, which may be empty. An array must outlive its pointer.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

ctypedef fused element:
    float
    int32_t
    int64_t
    uint8_t
    uint32_t


cdef inline const element* get_pointer(const element[::1] array) noexcept:
    """Returns NULL for None and for an empty array."""
    if array is None or not array.shape[0]:
        return NULL
    return &array[0]
