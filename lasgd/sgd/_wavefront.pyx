"""The policy of the `async` schedule, which chooses the next block of each thread.

The grid is padded to a square of side n. At step s, row part i runs with the column part at position (i + s) % n of
the column order, unless that position is padding. A block is ready once the blocks at earlier steps in its row part
and in its column part are done.
"""

cimport cython

from lasgd.runtime.native.intrinsics cimport ACQUIRE, RELAXED, RELEASE, atomic_load, atomic_store
from lasgd.runtime.native.locks cimport release, try_acquire

import heapq

import numpy as np


@cython.final
cdef class Wavefront:
    """The progress of each part in an epoch. The threads share it without a global lock."""

    def __init__(self, const int[::1] row_nodes, int column_part_count, int threads) -> None:
        self.row_part_count, self.column_part_count = len(row_nodes), column_part_count
        self.side = max(self.row_part_count, column_part_count)
        self.row_nodes, self.threads = row_nodes, threads
        # A thread runs several consecutive blocks of a row part, which keeps the part in cache but delays other parts.
        # With fewer parts per thread, a smaller lead over the slowest part already leaves threads idle.
        self.max_lead = max(1, self.row_part_count // threads)
        self.row_steps = np.array([self.find_next_row_step(part, 0) for part in range(self.row_part_count)], np.intc)
        self.column_steps = np.array(
            [self.find_next_column_step(position, 0) for position in range(column_part_count)], np.intc
        )
        self.row_locks = np.zeros(self.row_part_count, np.intc)

    def simulate_epoch(self, const double[:, ::1] costs, const int[::1] worker_nodes) -> list:
        """Returns (start time, end time, worker, row part, column position) for each block.

        `costs` has the duration of each block, indexed by row part and column position.
        """
        cdef Worker[::1] workers = np.zeros(self.threads, "i,i,i,i,i")
        cdef int worker_index, row_part, column_position
        cdef double time = 0, end_time
        for worker_index in range(self.threads):
            workers[worker_index] = self.create_worker(worker_index, worker_nodes[worker_index])
        idle_workers, completion_queue, trace = list(range(self.threads)), [], []
        while True:
            for worker_index in list(idle_workers):
                column_position = self.acquire_block(&workers[worker_index])
                if column_position < 0:
                    break
                idle_workers.remove(worker_index)
                row_part = workers[worker_index].row_part
                end_time = time + costs[row_part, column_position]
                trace.append((time, end_time, worker_index, row_part, column_position))
                heapq.heappush(completion_queue, (end_time, worker_index))
            if not completion_queue:
                return trace
            time, worker_index = heapq.heappop(completion_queue)
            self.finish_block(&workers[worker_index])
            idle_workers.insert(0, worker_index)

    cdef Worker create_worker(self, int worker_index, int node) noexcept nogil:
        return Worker(
            worker_index * self.row_part_count // self.threads, 0, node,
            worker_index * self.column_part_count // self.threads,
            (worker_index + 1) * self.column_part_count // self.threads,
        )

    cdef int acquire_block(self, Worker* worker) noexcept nogil:
        """Returns the column position of a block to run in `worker.row_part`, or NO_BLOCK_READY or ALL_BLOCKS_DONE."""
        cdef int status
        if not worker.remaining_blocks:
            status = self.claim_row_part(worker)
            if status < 0:
                return status
        return self.get_column_position(worker.row_part)

    cdef void finish_block(self, Worker* worker) noexcept nogil:
        """Records the worker's block as done. The worker keeps its row part only if the next block is ready."""
        cdef int row_part = worker.row_part, step = self.get_step(row_part)
        cdef int column_position = self.get_column_position(row_part)
        atomic_store(&self.row_steps[row_part], self.find_next_row_step(row_part, step + 1), RELAXED)
        atomic_store(
            &self.column_steps[column_position], self.find_next_column_step(column_position, step + 1), RELEASE
        )
        worker.remaining_blocks = worker.remaining_blocks - 1 if self.is_ready(row_part) else 0
        if not worker.remaining_blocks:
            release(&self.row_locks[row_part])

    cdef int claim_row_part(self, Worker* worker) noexcept nogil:
        """Locks the ready row part of the highest priority, and sets the number of blocks that `worker` may run."""
        cdef int min_step = self.side, best_part = NO_BLOCK_READY, best_priority = 0
        cdef int row_part, _offset, priority, column_position
        for row_part in range(self.row_part_count):
            min_step = min(min_step, self.get_step(row_part))
        if min_step == self.side:
            return ALL_BLOCKS_DONE
        row_part = worker.row_part
        for _offset in range(self.row_part_count):
            if not atomic_load(&self.row_locks[row_part], RELAXED) and self.is_ready(row_part):
                priority = self.compute_priority(worker, row_part, min_step + self.max_lead)
                if best_part == NO_BLOCK_READY or priority > best_priority:
                    best_part, best_priority = row_part, priority
            row_part = (row_part if row_part else self.row_part_count) - 1
        if best_part == NO_BLOCK_READY or not try_acquire(&self.row_locks[best_part]):
            return NO_BLOCK_READY
        if not self.is_ready(best_part):  # Another thread ran the block between the search and the lock.
            release(&self.row_locks[best_part])
            return NO_BLOCK_READY
        worker.row_part, column_position = best_part, self.get_column_position(best_part)
        if worker.first_position <= column_position < worker.end_position:
            worker.remaining_blocks = worker.end_position - column_position
        else:
            worker.remaining_blocks = max(min_step + self.max_lead - self.get_step(best_part), 1)
        return best_part

    cdef int compute_priority(self, const Worker* worker, int row_part, int end_step) noexcept nogil:
        """Ranks by the worker's NUMA node, then by its preferred columns, then by ready blocks before `end_step`."""
        cdef int step = self.get_step(row_part)
        cdef bint is_local = self.row_nodes[row_part] == worker.node
        # Column affinity keeps the most frequently updated rows of Q from moving between caches.
        cdef bint is_preferred = (
            worker.first_position <= self.get_column_position(row_part) < worker.end_position and step < end_step
        )
        # Each column part arrives from the next row part, so this row part can advance one step beyond that one.
        cdef int next_part = row_part + 1 if row_part + 1 < self.row_part_count else 0
        cdef int ready_count = min(self.get_step(next_part) + 1, end_step) - step
        return (8 * is_local + 2 * is_preferred) * self.side + ready_count

    cdef int find_next_row_step(self, int row_part, int step) noexcept nogil:
        """Returns the first step from `step` at which the block of `row_part` is not padding, or `side` if none is."""
        cdef int column_position = (row_part + step) % self.side
        return min(self.side, step if column_position < self.column_part_count else step + self.side - column_position)

    cdef int find_next_column_step(self, int column_position, int step) noexcept nogil:
        """Returns the first step from `step` at which the block at `column_position` is not padding."""
        cdef int row_part = (column_position + self.side - step) % self.side
        return step if row_part < self.row_part_count else step + row_part - self.row_part_count + 1

    cdef int get_step(self, int row_part) noexcept nogil:
        return atomic_load(&self.row_steps[row_part], RELAXED)

    cdef int get_column_position(self, int row_part) noexcept nogil:
        return (row_part + self.get_step(row_part)) % self.side

    cdef bint is_ready(self, int row_part) noexcept nogil:
        cdef int step = self.get_step(row_part), column_position = row_part + step
        if step == self.side:
            return False
        if column_position >= self.side:
            column_position -= self.side
        return atomic_load(&self.column_steps[column_position], ACQUIRE) == step
