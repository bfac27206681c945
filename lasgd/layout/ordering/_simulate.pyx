"""Counts the hits of a plan's accesses in the modeled cache and DRAM rows."""

from libc.stdint cimport int64_t, uint8_t

from lasgd.layout.entries cimport Entry
from lasgd.layout.ordering.memory_model cimport NEVER_ACCESSED, Cache, DramRow, access_cache, create_cache, read_dram

import numpy as np


def count_hits(
    plan: object, Entry[::1] entries, int64_t capacity, int64_t row_bytes, int64_t dram_row_bytes
) -> tuple[int, int]:
    """Returns the number of accesses that hit the cache, and the number of misses that hit the open DRAM row."""
    cdef const int64_t[::1] offsets = plan._blocks.offsets
    cdef const int64_t[::1] row_bases = plan._rows.base_slots, column_bases = plan._columns.base_slots
    cdef int64_t[:, ::1] timestamps = np.full(
        (2, max(len(plan._rows.slot_ids), len(plan._columns.slot_ids))), NEVER_ACCESSED
    )
    cdef uint8_t[::1] is_latest = np.empty(2 * entries.shape[0], np.uint8)
    cdef Cache cache = create_cache(&is_latest[0], capacity)
    cdef DramRow[2] open_rows = [DramRow(0, 0), DramRow(0, 0)]
    cdef int64_t[2] slots
    cdef int64_t cache_hits = 0, dram_hits = 0
    cdef Py_ssize_t block, position, axis
    with nogil:
        for block in range(offsets.shape[0] - 1):
            for position in range(offsets[block], offsets[block + 1]):
                slots[0] = row_bases[block // column_bases.shape[0]] + entries[position].row
                slots[1] = column_bases[block % column_bases.shape[0]] + entries[position].column
                for axis in range(2):
                    if access_cache(&cache, &timestamps[axis, slots[axis]]):
                        cache_hits += 1
                    else:
                        dram_hits += read_dram(&open_rows[axis], slots[axis], row_bytes, dram_row_bytes)
    return cache_hits, dram_hits
