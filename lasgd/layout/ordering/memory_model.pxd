# The memory model that LASGD optimizes for (Gülcan, section 5.1): an LRU cache of rows of factors, and for each
# factor matrix the DRAM row of its last cache miss.
from libc.stdint cimport int64_t, uint8_t

cdef enum:
    NEVER_ACCESSED = -1


cdef struct Cache:
    # Accesses are numbered. A row's timestamp is the number of its last access, or `NEVER_ACCESSED`.
    uint8_t* is_latest  # for each access, whether it is still its row's last
    int64_t access_count
    int64_t oldest_timestamp  # rows with earlier timestamps have been evicted
    int64_t free_capacity


cdef inline Cache create_cache(uint8_t* is_latest, int64_t capacity) noexcept nogil:
    """Returns an empty cache. `is_latest` must have an element for every future access."""
    return Cache(is_latest, 0, 0, capacity)


cdef inline bint is_cached(const Cache* cache, int64_t timestamp) noexcept nogil:
    return timestamp >= cache.oldest_timestamp


cdef inline bint access_cache(Cache* cache, int64_t* timestamp) noexcept nogil:
    """Records an access to the row that has this `timestamp`, and returns whether the row was cached."""
    cdef bint is_hit = is_cached(cache, timestamp[0])
    if is_hit:
        cache.is_latest[timestamp[0]] = False
    elif cache.free_capacity:
        cache.free_capacity -= 1
    else:
        while not cache.is_latest[cache.oldest_timestamp]:
            cache.oldest_timestamp += 1
        cache.oldest_timestamp += 1
    cache.is_latest[cache.access_count] = True
    timestamp[0] = cache.access_count
    cache.access_count += 1
    return is_hit


cdef struct DramRow:
    # The range of slots whose first byte is in this DRAM row.
    int64_t start_slot
    int64_t end_slot


cdef inline bint contains_slot(DramRow row, int64_t slot) noexcept nogil:
    return (row.start_slot <= slot) & (slot < row.end_slot)


cdef inline bint read_dram(DramRow* open_row, int64_t slot, int64_t row_bytes, int64_t dram_row_bytes) noexcept nogil:
    """Serves a cache miss, which leaves the slot's DRAM row open. Returns whether it was open already."""
    if contains_slot(open_row[0], slot):
        return True
    cdef int64_t start_byte = slot * row_bytes // dram_row_bytes * dram_row_bytes
    open_row[0] = DramRow(
        (start_byte + row_bytes - 1) // row_bytes, (start_byte + dram_row_bytes + row_bytes - 1) // row_bytes
    )
    return False
