"""The thesis's schedules that follow no strata, whose results depend on the timing of the threads."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t

from lasgd.runtime.native.locks cimport acquire, back_off, release
from lasgd.sgd._block_runner cimport BlockRunner
from lasgd.sgd.update_types cimport EntryRange

import numpy as np


def run_entry_chunks(BlockRunner runner, const int32_t[::1] column_order, int threads) -> None:
    """Gives each thread an equal chunk of the entries: Hogwild (Algorithm 3), or Algorithm 2 if `runner` has locks."""
    cdef int64_t entry_count = runner.block_offsets[runner.block_offsets.shape[0] - 1]
    cdef int worker
    for worker in prange(threads, nogil=True, schedule="static", num_threads=threads):
        run_entry_chunk(runner, entry_count * worker // threads, entry_count * (worker + 1) // threads, worker)


cdef void run_entry_chunk(BlockRunner runner, int64_t start, int64_t end, int worker) noexcept nogil:
    cdef EntryRange entry_range
    cdef int row_part, column_part
    for row_part in range(runner.row_part_count):
        for column_part in range(runner.column_part_count):
            entry_range = runner.get_block_range(row_part, column_part)
            entry_range.start, entry_range.end = max(entry_range.start, start), min(entry_range.end, end)
            if entry_range.start < entry_range.end:
                runner.kernel(&runner.context, &entry_range, &runner.accumulators[worker])


cdef struct Scheduler:
    int lock  # guards the fields that change
    int row_part_count, column_part_count
    Py_ssize_t unclaimed_count
    uint8_t* is_block_claimed
    uint8_t* is_row_busy
    uint8_t* is_column_busy  # indexed by column position
    int* row_unclaimed_counts


def run_dynamic(BlockRunner runner, const int32_t[::1] column_order, int threads) -> None:
    """Gives each idle thread any unclaimed block that shares no part with a running block (section 3.3)."""
    cdef int row_part_count = runner.row_part_count, column_part_count = runner.column_part_count, worker
    cdef uint8_t[::1] is_block_claimed = np.zeros(row_part_count * column_part_count, np.uint8)
    cdef uint8_t[::1] is_part_busy = np.zeros(row_part_count + column_part_count, np.uint8)
    cdef int[::1] row_unclaimed_counts = np.full(row_part_count, column_part_count, np.intc)
    cdef Scheduler scheduler = Scheduler(
        0, row_part_count, column_part_count, row_part_count * column_part_count, &is_block_claimed[0],
        &is_part_busy[0], &is_part_busy[row_part_count], &row_unclaimed_counts[0],
    )
    cdef Scheduler* shared_scheduler = &scheduler
    for worker in prange(threads, nogil=True, schedule="static", num_threads=threads):
        run_worker(runner, shared_scheduler, &column_order[0], worker * row_part_count // threads)


cdef void run_worker(
    BlockRunner runner, Scheduler* scheduler, const int32_t* column_order, int row_part
) noexcept nogil:
    cdef int column_position = 0, attempt_count = 0
    cdef bint has_block = False, has_unclaimed_blocks = True
    while has_unclaimed_blocks:
        acquire(&scheduler.lock)
        if has_block:
            scheduler.is_row_busy[row_part] = scheduler.is_column_busy[column_position] = False
        has_unclaimed_blocks = scheduler.unclaimed_count > 0
        has_block = try_claim_block(scheduler, &row_part, &column_position)
        release(&scheduler.lock)
        if has_block:
            attempt_count = 0
            runner.run_block(row_part, column_order[column_position])
        else:
            attempt_count += 1
            back_off(attempt_count)


cdef bint try_claim_block(Scheduler* scheduler, int* worker_row_part, int* worker_column_position) noexcept nogil:
    """Claims a free block, if there is one, and stores it in `worker_row_part` and `worker_column_position`.

    The search starts after `worker_row_part`, so that all row parts advance evenly and the epoch has no serial tail.
    """
    cdef int column_part_count = scheduler.column_part_count
    cdef int row_offset, column_offset, row_part, first_position, column_position, block
    for row_offset in range(1, scheduler.row_part_count + 1):
        row_part = (worker_row_part[0] + row_offset) % scheduler.row_part_count
        if scheduler.is_row_busy[row_part] or not scheduler.row_unclaimed_counts[row_part]:
            continue
        first_position = row_part + column_part_count - scheduler.row_unclaimed_counts[row_part]
        for column_offset in range(column_part_count):
            column_position = (first_position + column_offset) % column_part_count
            block = row_part * column_part_count + column_position
            if not scheduler.is_column_busy[column_position] and not scheduler.is_block_claimed[block]:
                scheduler.is_block_claimed[block] = True
                scheduler.is_row_busy[row_part] = scheduler.is_column_busy[column_position] = True
                scheduler.row_unclaimed_counts[row_part] -= 1
                scheduler.unclaimed_count -= 1
                worker_row_part[0], worker_column_position[0] = row_part, column_position
                return True
    return False
