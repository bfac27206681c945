"""Binds the update kernel to the blocks and operands of a fit, so that a schedule can run any block."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport sqrt

from lasgd.layout.entries cimport NarrowEntry, WideEntry
from lasgd.runtime.native.cache_line cimport CACHE_LINE_BYTES
from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.sgd.update_types cimport Operands, RowState, Step

import numpy as np

cdef enum:
    # The number of cache lines of the next block's entries that are prefetched.
    PREFETCHED_LINE_COUNT = 32

_ACCUMULATOR, _STEP = np.dtype("d,d,d"), np.dtype("f,f,f")


cdef class BlockRunner:
    def __init__(self, kernel: object, plan: object, rows: object, columns: object, rule: object, int threads) -> None:
        cdef const unsigned char[::1] entries = plan._blocks.entries.view(np.uint8)
        self.buffer_owners = plan, rows, columns
        self.kernel = <UpdateKernel>PyCapsule_GetPointer(kernel, "lasgd update")
        self.row_part_count, self.column_part_count = plan.grid
        self.block_offsets, self.row_nodes = plan._blocks.offsets, plan._blocks.row_nodes
        self.row_bases, self.column_bases = plan._rows.base_slots, plan._columns.base_slots
        # There is one accumulator for each block, or for each thread if the schedule ignores the blocks.
        self.accumulators = np.zeros(max(self.row_part_count * self.column_part_count, threads), _ACCUMULATOR)
        self.row_degrees, self.column_degrees = rows.distinct_degrees, columns.distinct_degrees
        self.row_steps = np.empty(len(self.row_degrees), _STEP)
        self.column_steps = np.empty(len(self.column_degrees), _STEP)
        self.context.rows = create_operands(rows.factors, rows.states, self.row_steps, rows.locks)
        self.context.columns = create_operands(columns.factors, columns.states, self.column_steps, columns.locks)
        self.context.stride = rows.factors.shape[1]
        self.context.entries = &entries[0]
        self.context.has_wide_entries = plan._blocks.entries.itemsize == sizeof(WideEntry)
        scaler = rule.units.scaler
        self.context.center, self.context.inverse_scale = scaler.center, 1 / scaler.scale
        self.context.minimum, self.context.maximum = scaler.minimum, scaler.maximum
        self.context.bias_weight, self.bias_weight = rule.bias_weight, rule.bias_weight
        self.damping_degree = rule.damping_degree

    def start_epoch(self, double learning_rate, row_objective: object, column_objective: object) -> None:
        """Sets the steps of the next epoch, and clears the accumulators."""
        self.tabulate_steps(self.row_steps, self.row_degrees, learning_rate, row_objective)
        self.tabulate_steps(self.column_steps, self.column_degrees, learning_rate, column_objective)
        self.accumulators[:] = Accumulator(0, 0, 0)

    def sum_accumulators(self) -> list[float]:
        """Returns the squared error, the lock waits and their seconds, each summed in a fixed order."""
        cdef double squared_error = 0, lock_waits = 0, wait_seconds = 0
        cdef Py_ssize_t index
        for index in range(self.accumulators.shape[0]):
            squared_error += self.accumulators[index].squared_error
            lock_waits += self.accumulators[index].lock_waits
            wait_seconds += self.accumulators[index].wait_seconds
        return [squared_error, lock_waits, wait_seconds]

    cdef tabulate_steps(self, Step[::1] steps, const int64_t[::1] degrees, double learning_rate, object objective):
        """A value that overflows float32 becomes infinite, and the fit then reports divergence."""
        cdef double per_rating = objective.penalty_per_rating, per_row = objective.penalty_per_row
        cdef double bias_penalty = objective.bias_penalty or 0, degree, step_size
        cdef Py_ssize_t index
        for index in range(degrees.shape[0]):
            degree = degrees[index]
            step_size = learning_rate / sqrt(1 + degree / self.damping_degree)
            steps[index].step_size = step_size
            steps[index].decay = max(1 - step_size * (per_rating + per_row / degree), 0)
            steps[index].bias_decay = max(1 - self.bias_weight * step_size * bias_penalty / degree, 0)

    cdef EntryRange get_block_range(self, int row_part, int column_part) noexcept nogil:
        cdef Py_ssize_t block = <Py_ssize_t>row_part * self.column_part_count + column_part
        return EntryRange(
            self.block_offsets[block], self.block_offsets[block + 1], self.row_bases[row_part],
            self.column_bases[column_part], 0, 0, 0, False,
        )

    cdef void run_block(self, int row_part, int column_part) noexcept nogil:
        self.run_block_and_prefetch(row_part, column_part, NO_PART, False)

    cdef void run_block_and_prefetch(
        self, int row_part, int column_part, int next_column_part, bint is_prefetched
    ) noexcept nogil:
        """Also prefetches for the next block, which would otherwise stall on DRAM for its entries and then its rows."""
        cdef EntryRange entry_range = self.get_block_range(row_part, column_part), next_range
        cdef Py_ssize_t entry_bytes = sizeof(WideEntry) if self.context.has_wide_entries else sizeof(NarrowEntry), line
        cdef Py_ssize_t block = <Py_ssize_t>row_part * self.column_part_count + column_part
        entry_range.is_prefetched = is_prefetched
        if next_column_part != NO_PART:
            next_range = self.get_block_range(row_part, next_column_part)
            entry_range.next_start, entry_range.next_end = next_range.start, next_range.end
            entry_range.next_column_base = next_range.column_base
            for line in range(PREFETCHED_LINE_COUNT):
                prefetch(<char*>self.context.entries + next_range.start * entry_bytes + CACHE_LINE_BYTES * line)
        self.kernel(&self.context, &entry_range, &self.accumulators[block])


cdef Operands create_operands(float[:, ::1] factors, RowState[::1] states, const Step[::1] steps, int[::1] locks):
    cdef Operands operands = Operands(&factors[0, 0], &states[0], &steps[0], NULL)
    if locks is not None:
        operands.locks = &locks[0]
    return operands
