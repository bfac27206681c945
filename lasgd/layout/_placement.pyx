"""Assigns each id a slot within its part, and rewrites the ratings to match.

Both functions apply to rows or to columns. `labels` has one element per id, sorted by part and then by rank.
"""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from lasgd.layout.entries cimport Entry


def relabel_entries(
    Entry[::1] entries,
    const int64_t[::1] block_offsets,
    bint by_column,
    const int64_t[::1] part_offsets,
    int32_t[::1] labels,
    int thread_count,
) -> None:
    """Replaces the ranks in `entries` by their labels. Labels of -1 are assigned in order of first occurrence."""
    cdef Py_ssize_t part_count = part_offsets.shape[0] - 1
    cdef Py_ssize_t other_part_count = (block_offsets.shape[0] - 1) // part_count
    cdef Py_ssize_t part, other_part, block, position
    cdef int32_t label_count
    cdef int32_t* part_labels
    for part in prange(part_count, nogil=True, schedule="static", num_threads=thread_count):
        part_labels = &labels[0] + part_offsets[part]
        label_count = 0
        for position in range(part_offsets[part + 1] - part_offsets[part]):
            label_count = label_count + (part_labels[position] >= 0)
        for other_part in range(other_part_count):
            block = other_part * part_count + part if by_column else part * other_part_count + other_part
            for position in range(block_offsets[block], block_offsets[block + 1]):
                if by_column:
                    entries[position].column = get_or_assign_label(&part_labels[entries[position].column], &label_count)
                else:
                    entries[position].row = get_or_assign_label(&part_labels[entries[position].row], &label_count)
        for position in range(part_offsets[part + 1] - part_offsets[part]):
            get_or_assign_label(&part_labels[position], &label_count)


cdef inline int32_t get_or_assign_label(int32_t* label, int32_t* label_count) noexcept nogil:
    # Branchless, because a branch on `is_new` would be unpredictable.
    cdef int32_t is_new = label[0] < 0
    label[0] += is_new * (label_count[0] + 1)
    label_count[0] += is_new
    return label[0]


def fill_slot_maps(
    const int32_t[::1] sorted_ids,
    const int64_t[::1] part_offsets,
    const int32_t[::1] labels,
    const int64_t[::1] base_slots,
    int32_t[::1] slots,
    int32_t[::1] slot_ids,
    int thread_count,
) -> None:
    """Fills in the slot of each id and the id in each slot."""
    cdef Py_ssize_t part, index
    for part in prange(part_offsets.shape[0] - 1, nogil=True, schedule="static", num_threads=thread_count):
        for index in range(part_offsets[part], part_offsets[part + 1]):
            slots[sorted_ids[index]] = base_slots[part] + labels[index]
            slot_ids[base_slots[part] + labels[index]] = sorted_ids[index]
