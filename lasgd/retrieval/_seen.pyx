"""Holds the pointers to a model's seen items, so that a query does not acquire their buffers again."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef class SeenView:
    def __init__(
        self, const int32_t[::1] base, const int32_t[::1] appended, const int64_t[::1] offsets,
        const int32_t[::1] counts, const int32_t[::1] base_index_map,
    ) -> None:
        self.arrays = base, appended, offsets, counts, base_index_map
        self.lists = SeenLists(&base[0], &base[0], &offsets[0], &counts[0], NULL, base.shape[0], 0)
        if appended.shape[0]:
            self.lists.appended = &appended[0]
        if base_index_map is not None:
            self.lists.base_index_map, self.lists.base_index_map_size = &base_index_map[0], base_index_map.shape[0]

    def mark_pairs(self, const int32_t[::1] users, const int32_t[::1] items, uint8_t[::1] mask, int threads) -> None:
        """Marks each pair whose user has seen its item. An index of -1 is an unknown id."""
        cdef Py_ssize_t pair
        for pair in prange(users.shape[0], nogil=True, schedule="static", num_threads=threads):
            mask[pair] = users[pair] >= 0 and is_seen(&self.lists, users[pair], items[pair])
