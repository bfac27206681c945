"""The schedules that follow the strata: at step s, row part i runs with the column part `column_order[(i + s) % n]`."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t

from lasgd.runtime.native.intrinsics cimport ACQUIRE, RELEASE, atomic_load, atomic_store
from lasgd.runtime.native.locks cimport back_off
from lasgd.runtime.native.nodes cimport get_current_node
from lasgd.sgd._block_runner cimport NO_PART, BlockRunner
from lasgd.sgd._wavefront cimport ALL_BLOCKS_DONE, NO_BLOCK_READY, Wavefront, Worker

import numpy as np


def run_sync(BlockRunner runner, const int32_t[::1] column_order, int threads) -> None:
    """Runs the strata in order, with a barrier after each."""
    cdef int step, worker
    with nogil:
        for step in range(max(runner.row_part_count, runner.column_part_count)):
            for worker in prange(threads, schedule="static", num_threads=threads):
                run_stratum_chunk(runner, &column_order[0], step, worker, threads)


def run_free(BlockRunner runner, const int32_t[::1] column_order, int threads) -> None:
    """Runs the strata without barriers, which is the thesis's asynchronous schedule. Updates may race."""
    cdef int step, worker
    for worker in prange(threads, nogil=True, schedule="static", num_threads=threads):
        for step in range(max(runner.row_part_count, runner.column_part_count)):
            run_stratum_chunk(runner, &column_order[0], step, worker, threads)


cdef void run_stratum_chunk(
    BlockRunner runner, const int32_t* column_order, int step, int worker, int threads
) noexcept nogil:
    cdef int row_part_count = runner.row_part_count, column_part_count = runner.column_part_count
    cdef int first_part, end_part, owned_part, row_part, column_position
    first_part, end_part = compute_owned_parts(row_part_count, column_part_count, worker, threads)
    for owned_part in range(first_part, end_part):
        row_part, column_position = locate_block(row_part_count, column_part_count, owned_part, step)
        runner.run_block(row_part, column_order[column_position])


def compute_stratum_loads(const double[:, ::1] costs, int threads) -> object:
    """Returns the cost of each worker's chunk of each stratum. `costs` is indexed by row part and column position."""
    cdef int row_part_count = costs.shape[0], column_part_count = costs.shape[1]
    cdef int worker, first_part, end_part, owned_part, step, row_part, column_position
    cdef double[:, ::1] loads = np.zeros((threads, max(row_part_count, column_part_count)))
    for worker in range(threads):
        first_part, end_part = compute_owned_parts(row_part_count, column_part_count, worker, threads)
        for owned_part in range(first_part, end_part):
            for step in range(max(row_part_count, column_part_count)):
                row_part, column_position = locate_block(row_part_count, column_part_count, owned_part, step)
                loads[worker, step] += costs[row_part, column_position]
    return loads.base


cdef inline (int, int) compute_owned_parts(
    int row_part_count, int column_part_count, int worker, int threads
) noexcept nogil:
    """Returns the range of parts that `worker` owns on the grid's shorter side. Each has a block in every stratum."""
    cdef int part_count = min(row_part_count, column_part_count)
    return worker * part_count // threads, (worker + 1) * part_count // threads


cdef inline (int, int) locate_block(int row_part_count, int column_part_count, int owned_part, int step) noexcept nogil:
    """Returns the row part and the column position of the block of `owned_part` at `step`."""
    if row_part_count <= column_part_count:
        return owned_part, (owned_part + step) % column_part_count
    return (owned_part + row_part_count - step) % row_part_count, owned_part


def run_async(BlockRunner runner, const int32_t[::1] column_order, int threads) -> None:
    """Starts each block once its predecessors in its row part and in its column part are done."""
    cdef Wavefront wavefront = Wavefront(runner.row_nodes, runner.column_part_count, threads)
    cdef int worker_index
    # A waiting worker holds no row part, so the epoch finishes even if OpenMP provides fewer threads.
    for worker_index in prange(threads, nogil=True, schedule="static", num_threads=threads):
        run_worker(runner, wavefront, &column_order[0], wavefront.create_worker(worker_index, get_current_node()))


cdef void run_worker(
    BlockRunner runner, Wavefront wavefront, const int32_t* column_order, Worker worker
) noexcept nogil:
    cdef int attempt_count = 0, column_position = wavefront.acquire_block(&worker), next_column_part
    cdef bint is_prefetched = False
    while column_position != ALL_BLOCKS_DONE:
        if column_position == NO_BLOCK_READY:
            attempt_count += 1
            back_off(attempt_count)
        else:
            attempt_count, next_column_part = 0, NO_PART
            if worker.remaining_blocks > 1:
                next_column_part = column_order[(column_position + 1) % runner.column_part_count]
            runner.run_block_and_prefetch(
                worker.row_part, column_order[column_position], next_column_part, is_prefetched
            )
            wavefront.finish_block(&worker)
            is_prefetched = worker.remaining_blocks > 0
        column_position = wavefront.acquire_block(&worker)


def run_ring_steps(
    BlockRunner runner,
    const int32_t[::1] column_order,
    int first_row_part,
    int end_row_part,
    const int32_t[::1] ring_steps,
    int threads,
) -> None:
    """Runs the blocks of a range of row parts at the ascending `ring_steps`. A ring step is a row part plus a step.

    At each ring step, a row part depends on the next row part. They start in descending order, so they finish on any
    number of threads.
    """
    cdef int last_row_part = min(end_row_part, runner.row_part_count) - 1, index
    cdef int row_part_count = last_row_part - first_row_part + 1
    # Each row part's count of completed ring steps, on its own cache line. The first is a sentinel that never blocks.
    cdef int[:, ::1] completed_counts = np.zeros((row_part_count + 1, 16), np.intc)
    completed_counts[0, 0] = ring_steps.shape[0]
    for index in prange(row_part_count, nogil=True, schedule="static", chunksize=1, num_threads=threads):
        run_row_part(
            runner, &column_order[0], last_row_part - index, &ring_steps[0], ring_steps.shape[0],
            &completed_counts[index, 0], &completed_counts[index + 1, 0],
        )


cdef void run_row_part(
    BlockRunner runner, const int32_t* column_order, int row_part, const int32_t* ring_steps, int step_count,
    const int* predecessor_count, int* completed_count,
) noexcept nogil:
    cdef int side = max(runner.row_part_count, runner.column_part_count), next_column_part = NO_PART
    cdef int index, attempt_count
    cdef bint is_prefetched
    for index in range(step_count):
        if row_part <= ring_steps[index] < row_part + side:
            attempt_count = 0
            while atomic_load(predecessor_count, ACQUIRE) <= index:
                attempt_count += 1
                back_off(attempt_count)
            is_prefetched, next_column_part = next_column_part != NO_PART, NO_PART
            if index + 1 < step_count and ring_steps[index + 1] < row_part + side:
                next_column_part = column_order[ring_steps[index + 1] % side]
            runner.run_block_and_prefetch(
                row_part, column_order[ring_steps[index] % side], next_column_part, is_prefetched
            )
        atomic_store(completed_count, index + 1, RELEASE)
