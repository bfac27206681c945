# The passes of conjugate gradients over the segments of long rows, which threads process independently.
from libc.stdint cimport int64_t
from libc.string cimport memset

from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.solve.cg_passes cimport compute_chunk_size
from lasgd.solve.cholesky cimport add_scaled
from lasgd.solve.conjugate_gradient cimport CGState, advance_row, get_vector_size
from lasgd.solve.problem cimport (
    NO_PASS, RESIDUAL_PASS, Batch, BatchFunction, Problem, Segments, get_partial_sums,
)

cdef enum:
    # The fixed factors of one range of columns, which stay in the cache while all segments of a task read them.
    COLUMN_RANGE_FLOATS = 1 << 14


cdef inline void run_segment_passes(
    const Problem* problem, BatchFunction run_pass, const CGState* states, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Runs the requested pass on the segments from `first` to before `last`, one range of columns at a time.

    A segment's chunks are the same in any interleaving, so the result is too, even if its columns are not sorted.
    """
    cdef const Segments* segments = &problem.segments
    cdef Py_ssize_t chunk_size = compute_chunk_size(problem.stride), segment, range_index, start, end, end_column
    # More ranges than chunks in a segment would mostly be empty.
    cdef Py_ssize_t range_count = 1 + min(
        problem.column_count * problem.stride // COLUMN_RANGE_FLOATS,
        (segments.offsets[first + 1] - segments.offsets[first]) // chunk_size,
    )
    cdef int64_t* cursors = segments.cursors
    # Each range of entries is deferred until the next is known, so that it can prefetch for it.
    cdef Py_ssize_t pending_segment = -1
    cdef Batch pending
    for segment in range(first, last):
        cursors[segment], segments.totals[segment] = segments.offsets[segment], 0
        memset(get_partial_sums(problem, segment), 0, 2 * get_vector_size(problem) * sizeof(float))
        if states[segments.rows[segment]].cg_pass.pass_type == NO_PASS:
            cursors[segment] = segments.offsets[segment + 1]
    for range_index in range(range_count):
        end_column = problem.column_count * (range_index + 1) // range_count
        for segment in range(first, last):
            start = end = cursors[segment]
            while end < segments.offsets[segment + 1] and problem.columns[end] < end_column:
                end = min(end + chunk_size, segments.offsets[segment + 1])
            if start == end:
                continue
            prefetch_chunk(problem, end, chunk_size)
            if pending_segment >= 0:
                run_segment_range(problem, run_pass, states, pending_segment, &pending, start)
            pending_segment, pending.start, pending.end, cursors[segment] = segment, start, end, end
    if pending_segment >= 0:
        run_segment_range(problem, run_pass, states, pending_segment, &pending, pending.end)


cdef inline void prefetch_chunk(const Problem* problem, Py_ssize_t start, Py_ssize_t chunk_size) noexcept nogil:
    """The hardware cannot follow the columns and values of so many segments."""
    cdef Py_ssize_t position
    for position in range(start, start + chunk_size + 1, 16):
        prefetch(problem.columns + position)
        prefetch(problem.values + position)


cdef inline void run_segment_range(
    const Problem* problem, BatchFunction run_pass, const CGState* states, Py_ssize_t segment, Batch* batch,
    Py_ssize_t next_start,
) noexcept nogil:
    batch.cg_pass = states[problem.segments.rows[segment]].cg_pass
    batch.cg_pass.product = get_partial_sums(problem, segment)
    batch.cg_pass.diagonal = batch.cg_pass.product + get_vector_size(problem)
    batch.cg_pass.next_start = next_start
    run_pass(problem, batch)
    problem.segments.totals[segment] += batch.loss_sum


cdef inline bint advance_segmented_row(const Problem* problem, CGState* state) noexcept nogil:
    """Sums the pass over the row's segments in order, and advances the row. Returns whether it needs another pass."""
    cdef Py_ssize_t size = get_vector_size(problem), segment
    cdef const float* sums
    cdef double total = 0
    if state.cg_pass.pass_type == NO_PASS:
        return False
    for segment in range(problem.segments.row_offsets[state.row], problem.segments.row_offsets[state.row + 1]):
        sums = get_partial_sums(problem, segment)
        total += problem.segments.totals[segment]
        add_scaled(state.cg_pass.product, 1, sums, size)
        if state.cg_pass.pass_type == RESIDUAL_PASS:
            add_scaled(state.cg_pass.diagonal, 1, sums + size, size)
    advance_row(problem, state, total)
    problem.segments.row_losses[state.row] = state.loss
    return state.cg_pass.pass_type != NO_PASS
