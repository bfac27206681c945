# The kernels' view of a column of ids: integer keys, and a table from key to index.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

ctypedef fused key_t:
    int32_t
    int64_t

# An element of a per-entry array, for kernels that depend only on its size.
ctypedef fused word_t:
    uint32_t
    uint64_t


cdef struct KeyView:
    const void* keys
    bint is_64_bit
    int64_t minimum
    const int32_t* table


cdef inline KeyView get_key_view(object encoded):
    """Returns a view of the non-empty `EncodedIds` `encoded`, which must outlive the view."""
    cdef const unsigned char[::1] keys = encoded.keys.view("u1")
    cdef const int32_t[::1] table = encoded.table
    return KeyView(&keys[0], encoded.keys.itemsize == 8, encoded.minimum, &table[0])


cdef inline const int32_t* get_index_pointer(KeyView column, Py_ssize_t position) noexcept nogil:
    if column.is_64_bit:
        return column.table + ((<const int64_t*>column.keys)[position] - column.minimum)
    return column.table + ((<const int32_t*>column.keys)[position] - column.minimum)
