# The C interface of BlockRunner, for the schedules.
from libc.stdint cimport int64_t

from lasgd.sgd.update_types cimport Accumulator, EntryRange, Step, UpdateContext, UpdateKernel

cdef enum:
    NO_PART = -1


cdef class BlockRunner:
    cdef UpdateContext context
    cdef UpdateKernel kernel
    cdef int row_part_count, column_part_count
    cdef const int64_t[::1] block_offsets, row_bases, column_bases
    # Each side has a step for each of its distinct degrees.
    cdef const int64_t[::1] row_degrees, column_degrees
    cdef Step[::1] row_steps, column_steps
    cdef double damping_degree, bias_weight
    cdef Accumulator[::1] accumulators
    cdef object row_nodes
    cdef object buffer_owners  # keeps alive the arrays that `context` points into

    cdef tabulate_steps(self, Step[::1] steps, const int64_t[::1] degrees, double learning_rate, object objective)
    cdef EntryRange get_block_range(self, int row_part, int column_part) noexcept nogil
    cdef void run_block(self, int row_part, int column_part) noexcept nogil
    cdef void run_block_and_prefetch(
        self, int row_part, int column_part, int next_column_part, bint is_prefetched
    ) noexcept nogil
