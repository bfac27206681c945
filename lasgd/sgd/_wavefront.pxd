# The C interface of Wavefront, for the `async` schedule.
cimport cython

cdef enum:
    NO_BLOCK_READY = -1
    ALL_BLOCKS_DONE = -2


cdef struct Worker:
    int row_part  # the row part that the worker holds, or held last
    int remaining_blocks  # before the worker claims a row part again; 0 while it holds none
    int node
    int first_position, end_position  # the range of column positions that the worker prefers


@cython.final
cdef class Wavefront:
    cdef int row_part_count, column_part_count, side, max_lead, threads
    # The next step of each row part and of each column position, and a lock for each row part.
    cdef int[::1] row_steps, column_steps, row_locks
    cdef const int[::1] row_nodes

    cdef Worker create_worker(self, int worker_index, int node) noexcept nogil
    cdef int acquire_block(self, Worker* worker) noexcept nogil
    cdef void finish_block(self, Worker* worker) noexcept nogil

    cdef int claim_row_part(self, Worker* worker) noexcept nogil
    cdef int compute_priority(self, const Worker* worker, int row_part, int end_step) noexcept nogil
    cdef int find_next_row_step(self, int row_part, int step) noexcept nogil
    cdef int find_next_column_step(self, int column_position, int step) noexcept nogil
    cdef int get_step(self, int row_part) noexcept nogil
    cdef int get_column_position(self, int row_part) noexcept nogil
    cdef bint is_ready(self, int row_part) noexcept nogil
