# The size of a cache line, which the layouts and the prefetching assume on every processor.

cdef enum:
    CACHE_LINE_BYTES = 64
    CACHE_LINE_FLOATS = CACHE_LINE_BYTES // 4
