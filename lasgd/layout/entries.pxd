# A rating in a plan. Its row and column are offsets from the base slots of the block's parts.
from libc.stdint cimport uint16_t, uint32_t


cdef struct NarrowEntry:
    uint16_t row
    uint16_t column
    float value


cdef struct WideEntry:
    uint32_t row
    uint32_t column
    float value


ctypedef fused Entry:
    NarrowEntry
    WideEntry
