"""Reorders the ratings within each block."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from lasgd.layout.entries cimport Entry
from lasgd.runtime.native.counting cimport advance_cursor, convert_counts_to_offsets
from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.random cimport draw_bounded, draw_uint64

import numpy as np


def shuffle_blocks(Entry[::1] entries, const int64_t[::1] offsets, uint64_t key, int thread_count) -> None:
    """Shuffles each block with the Fisher-Yates algorithm, to give it a random base sequence."""
    cdef Py_ssize_t block, index, swap_index
    cdef uint64_t block_key
    cdef Entry* block_entries
    for block in prange(offsets.shape[0] - 1, nogil=True, schedule="static", num_threads=thread_count):
        block_entries = &entries[0] + offsets[block]
        block_key = draw_uint64(key, block)
        for index in range(1, offsets[block + 1] - offsets[block]):
            prefetch(block_entries + draw_bounded(block_key, index + 32, index + 33))
            swap_index = draw_bounded(block_key, index, index + 1)
            block_entries[index], block_entries[swap_index] = block_entries[swap_index], block_entries[index]


def interleave_blocks(
    Entry[::1] entries,
    const int64_t[::1] offsets,
    Py_ssize_t max_row_part_size,
    Py_ssize_t max_column_part_size,
    int round_width,
    int thread_count,
) -> None:
    """Sorts each block into rounds of about `round_width` ratings that share no row and no column.

    A rating goes into a later round than those before it in its row and its column, so this is a
    topological order of the update graph. It lets the processor overlap the updates of a round.
    """
    cdef Py_ssize_t block, max_block_size = np.diff(offsets).max()
    cdef int thread
    # For each row and each column, the first round that its next rating may join.
    cdef int64_t[:, ::1] next_rounds = np.zeros(
        (thread_count, max_row_part_size + max_column_part_size + 8), np.int64
    )
    cdef int64_t[:, ::1] rounds = np.empty((thread_count, max_block_size + 1), np.int64)
    cdef int64_t[:, ::1] cursors = np.empty((thread_count, max_block_size + 1), np.int64)
    cdef Entry[:, ::1] buffers = np.empty((thread_count, max_block_size + 1), entries.base.dtype)
    for block in prange(offsets.shape[0] - 1, nogil=True, schedule="static", num_threads=thread_count):
        thread = threadid()
        interleave_block(
            &entries[0] + offsets[block], offsets[block + 1] - offsets[block], round_width, offsets[block],
            &next_rounds[thread, 0], &next_rounds[thread, max_row_part_size], &rounds[thread, 0],
            &cursors[thread, 0], &buffers[thread, 0],
        )


cdef void interleave_block(
    Entry* entries, Py_ssize_t entry_count, int round_width, int64_t first_round, int64_t* row_next_rounds,
    int64_t* column_next_rounds, int64_t* rounds, int64_t* cursors, Entry* buffer,
) noexcept nogil:
    # A block needs at most `entry_count` rounds. Numbering them from its offset puts them after those of every
    # earlier block, so the tables need no clearing.
    cdef int64_t current_round = first_round, last_round = first_round, entry_round
    cdef Py_ssize_t position
    cdef int remaining_count = round_width
    cdef Entry entry
    for position in range(entry_count):
        prefetch(&row_next_rounds[entries[min(position + 32, entry_count - 1)].row])
        entry = buffer[position] = entries[position]
        entry_round = max(current_round, column_next_rounds[entry.column], row_next_rounds[entry.row])
        row_next_rounds[entry.row] = column_next_rounds[entry.column] = entry_round + 1
        rounds[position] = entry_round - first_round
        last_round = max(last_round, entry_round)
        remaining_count -= 1
        if remaining_count == 0:
            current_round, remaining_count = current_round + 1, round_width
    memset(cursors, 0, (last_round - first_round + 1) * sizeof(int64_t))
    for position in range(entry_count):
        cursors[rounds[position]] += 1
    convert_counts_to_offsets(cursors, last_round - first_round + 1)
    for position in range(entry_count):
        entries[advance_cursor(&cursors[rounds[position]])] = buffer[position]
