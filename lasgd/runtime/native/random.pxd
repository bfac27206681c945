# Counter-based random numbers: a draw is a function of a key and a counter, so threads share no state.
from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t draw_uint64(uint64_t key, uint64_t counter) noexcept nogil:
    """Returns output number `counter` of the SplitMix64 stream that starts at `key`."""
    cdef uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t draw_bounded(uint64_t key, uint64_t counter, uint64_t bound) noexcept nogil:
    """Returns a random integer in [0, `bound`)."""
    cdef uint64_t x = draw_uint64(key, counter)
    # Multiplying is far cheaper than dividing, and its bias is negligible while `bound` is small.
    return ((x >> 24) * bound) >> 40 if bound < (1 << 24) else x % bound
