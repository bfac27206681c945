"""Solves every row of one side and sums the loss: Algorithms 1 and 2 of Deng et al."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint64_t

from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.loss cimport SQUARED_LOSS, LossKind
from lasgd.runtime.native.simd cimport LANES, flush_subnormals, reduce_sum, restore_float_mode, splat, vec
from lasgd.runtime.native.tiles cimport TILE_ROWS
from lasgd.solve.cg_passes cimport run_pass
from lasgd.solve.conjugate_gradient cimport STATE_VECTOR_COUNT, CGState, advance_row, get_vector_size, start_row
from lasgd.solve.entry_groups cimport GROUP_SIZE, compute_group_products, gather_group, get_group_mask
from lasgd.solve.exact cimport compute_pitch, compute_segment_gram, solve_dual_form, solve_normal_equations
from lasgd.solve.gram cimport CHUNK_SIZE
from lasgd.solve.loss_terms cimport (
    compute_group_losses, compute_group_right_hand_sides, dispatch_on_loss, get_solver_loss_kind,
)
from lasgd.solve.problem cimport (
    NO_PASS, Batch, BatchFunction, Problem, Scratch, create_problem, create_segments, get_degree,
    get_partial_sums, prefetch_ahead,
)
from lasgd.solve.segments cimport advance_segmented_row, run_segment_passes

import numpy as np

from lasgd.layout.memory import allocate_untouched

cdef enum:
    # A row with more fixed factors than this is evicted from the L2 cache between two passes.
    MAX_CACHED_FLOATS = 1 << 17


def compute_partial_size(Py_ssize_t width, bint is_exact) -> int:
    """The number of floats that one segment needs."""
    return width * (width + TILE_ROWS) if is_exact else 2 * (width + CACHE_LINE_FLOATS)


def compute_scratch_size(Py_ssize_t width, Py_ssize_t max_system_size) -> int:
    """The number of floats that one thread needs. A row's system size is the minimum of its degree and its unknowns."""
    return LANES * (
        2 * count_matrix_vectors(width, max_system_size) + CHUNK_SIZE * width // LANES + 2 * compute_pitch(width)
    )


cdef Py_ssize_t count_matrix_vectors(Py_ssize_t width, Py_ssize_t max_system_size) noexcept nogil:
    return (max_system_size + 1 + TILE_ROWS) * compute_pitch(width)


def solve_rows(
    rows: object,
    segments: object,
    unknown: object,
    fixed: object,
    str loss_name,
    const float[:, ::1] penalties,
    const float[:, ::1] prior_means,
    const float[::1] mean_squares,
    int cg_steps,
    Py_ssize_t min_cg_degree,
    float[:, ::1] scratch,
    Py_ssize_t max_system_size,
    double[::1] task_losses,
) -> None:
    """Updates `unknown` on one thread per row of `scratch`.

    Unless None, `task_losses` receives the solution's loss, except for that of `segments`, which is in their `totals`.
    """
    cdef Problem problem = create_problem(rows, unknown, fixed, get_solver_loss_kind(loss_name))
    cdef const int64_t[::1] task_boundaries = rows.task_boundaries
    cdef Py_ssize_t task
    cdef int threads = scratch.shape[0]
    cdef double* losses = NULL if task_losses is None else &task_losses[0]
    problem.penalties, problem.prior_means, problem.width = &penalties[0, 0], &prior_means[0, 0], penalties.shape[1]
    problem.mean_squares = &mean_squares[0]
    problem.cg_steps, problem.min_cg_degree, problem.max_system_size = cg_steps, min_cg_degree, max_system_size
    if segments is not None:
        problem.segments = create_segments(segments)
        if cg_steps:
            improve_segmented_rows(&problem, segments.split_into_tasks(threads), threads)
        else:
            for task in prange(count_segments(&problem), nogil=True, schedule="dynamic", num_threads=threads):
                sum_segment_equations(&problem, task, <vec*>&scratch[threadid(), 0])
    for task in prange(task_boundaries.shape[0] - 1, nogil=True, schedule="dynamic", num_threads=threads):
        solve_task(
            &problem, task_boundaries[task], task_boundaries[task + 1], <vec*>&scratch[threadid(), 0],
            losses + task if losses else NULL,
        )
    if segments is not None and losses:
        for task in prange(count_segments(&problem), nogil=True, schedule="dynamic", num_threads=threads):
            problem.segments.totals[task] = compute_segment_loss(&problem, task)


cdef Py_ssize_t count_segments(const Problem* problem) noexcept nogil:
    return problem.segments.row_offsets[problem.segments.row_count]


cdef void sum_segment_equations(const Problem* problem, Py_ssize_t segment, vec* memory) noexcept nogil:
    cdef uint64_t float_mode = flush_subnormals()
    cdef Batch batch
    batch.start, batch.end = problem.segments.offsets[segment], problem.segments.offsets[segment + 1]
    batch.scratch = Scratch(<vec*>get_partial_sums(problem, segment), memory, NULL)
    dispatch_on_loss(compute_segment_gram, problem, &batch, problem.stride)
    restore_float_mode(float_mode)


cdef double compute_segment_loss(const Problem* problem, Py_ssize_t segment) noexcept nogil:
    """If the solver obtained the row's loss, the first segment gets all of it."""
    cdef Py_ssize_t row = problem.segments.rows[segment]
    if problem.segments.row_losses[row] >= 0:
        return problem.segments.row_losses[row] if segment == problem.segments.row_offsets[row] else 0
    cdef uint64_t float_mode = flush_subnormals()
    cdef const int64_t* offsets = problem.segments.offsets
    cdef double loss = compute_loss(problem, row, 1, offsets[segment], offsets[segment + 1])
    restore_float_mode(float_mode)
    return loss


cdef int improve_segmented_rows(const Problem* problem, const int64_t[::1] task_boundaries, int threads) except -1:
    """Runs conjugate gradients on all segmented rows at once, with a barrier after each pass."""
    cdef Py_ssize_t row_count = problem.segments.row_count, active_count = row_count, row, task
    cdef Py_ssize_t state_size = STATE_VECTOR_COUNT * get_vector_size(problem)
    cdef float[::1] vectors = allocate_untouched(row_count * state_size, np.float32)
    cdef unsigned char[::1] state_bytes = np.empty(row_count * sizeof(CGState), np.uint8)
    cdef CGState* states = <CGState*>&state_bytes[0]
    cdef BatchFunction pass_function = select_pass_function(problem.stride)
    cdef uint64_t float_mode
    for row in prange(row_count, nogil=True, schedule="static", num_threads=threads):
        float_mode = flush_subnormals()
        start_row(problem, states + row, row, &vectors[row * state_size])
        restore_float_mode(float_mode)
    while active_count:
        for task in prange(task_boundaries.shape[0] - 1, nogil=True, schedule="dynamic", num_threads=threads):
            float_mode = flush_subnormals()
            run_segment_passes(problem, pass_function, states, task_boundaries[task], task_boundaries[task + 1])
            restore_float_mode(float_mode)
        active_count = 0
        for row in prange(row_count, nogil=True, schedule="static", num_threads=threads):
            float_mode = flush_subnormals()
            active_count += advance_segmented_row(problem, states + row)
            restore_float_mode(float_mode)
    return 0


cdef void solve_task(
    const Problem* problem, Py_ssize_t row, Py_ssize_t end_row, vec* memory, double* task_loss
) noexcept nogil:
    cdef vec* matrix = memory + 2 * compute_pitch(problem.width)
    cdef float row_losses[LANES]
    cdef Batch batch
    batch.scratch = Scratch(matrix, matrix + count_matrix_vectors(problem.width, problem.max_system_size), memory)
    batch.row_losses = row_losses
    cdef BatchFunction pass_function = select_pass_function(problem.stride)
    cdef uint64_t float_mode = flush_subnormals()
    cdef Py_ssize_t degree, min_degree
    cdef double loss = 0
    cdef int row_count, lane
    if problem.cg_steps:
        row = max(row, problem.segments.row_count)
    while row < end_row:
        row_count, degree = 1, get_degree(problem, row)
        if degree < problem.min_cg_degree:
            # The rows are in descending order of degree, so those of equal system size are consecutive.
            min_degree = min(degree, problem.unknown_count)
            while (
                row_count < LANES and row + row_count < end_row and get_degree(problem, row + row_count) >= min_degree
            ):
                row_count += 1
        batch.first_row, batch.row_count = row, row_count
        if degree >= problem.min_cg_degree:
            improve_row(problem, &batch, pass_function)
        elif degree < problem.unknown_count:
            solve_short_rows(problem, &batch)
        else:
            solve_long_rows(problem, &batch)
        for lane in range(row_count if task_loss else 0):
            if row + lane < problem.segments.row_count:
                problem.segments.row_losses[row + lane] = row_losses[lane]
            elif row_losses[lane] >= 0:
                loss += row_losses[lane]
            else:
                loss += compute_loss(problem, row + lane, 1, 0, problem.entry_count)
        row += row_count
    if task_loss:
        task_loss[0] = loss
    restore_float_mode(float_mode)


cdef void improve_row(const Problem* problem, Batch* batch, BatchFunction pass_function) noexcept nogil:
    cdef CGState state
    batch.start, batch.end = problem.offsets[batch.first_row], problem.offsets[batch.first_row + 1]
    start_row(problem, &state, batch.first_row, <float*>batch.scratch.equations)
    while state.cg_pass.pass_type != NO_PASS:
        batch.cg_pass = state.cg_pass
        pass_function(problem, batch)
        advance_row(problem, &state, batch.loss_sum)
        state.cg_pass.needs_prefetch = (batch.end - batch.start) * problem.stride > MAX_CACHED_FLOATS
    batch.row_losses[0] = state.loss


# The row kernels are always inlined. These wrappers keep each in a function of its own, since register allocation
# is worse and compilation slower in one large function.

cdef BatchFunction select_pass_function(Py_ssize_t stride) noexcept nogil:
    # With a constant stride, the row stays in registers.
    if stride == 16:
        return run_pass_16
    if stride == 32:
        return run_pass_32
    if stride == 48:
        return run_pass_48
    if stride == 64:
        return run_pass_64
    if stride == 112:
        return run_pass_112
    if stride == 128:
        return run_pass_128
    return run_pass_any_stride


cdef void run_pass_16(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 16)


cdef void run_pass_32(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 32)


cdef void run_pass_48(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 48)


cdef void run_pass_64(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 64)


cdef void run_pass_112(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 112)


cdef void run_pass_128(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, 128)


cdef void run_pass_any_stride(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(run_pass, problem, batch, problem.stride)


cdef void solve_short_rows(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(solve_dual_form, problem, batch, problem.stride)


cdef void solve_long_rows(const Problem* problem, Batch* batch) noexcept nogil:
    dispatch_on_loss(solve_normal_equations, problem, batch, problem.stride)


cdef double compute_loss(
    const Problem* problem, Py_ssize_t first_row, Py_ssize_t row_count, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """The loss of those entries of the rows that are at the positions from `start` to `end`."""
    cdef Batch batch
    batch.first_row, batch.row_count, batch.start, batch.end = first_row, row_count, start, end
    dispatch_on_loss(sum_entry_losses, problem, &batch, problem.stride)
    return batch.loss_sum


cdef inline void sum_entry_losses(
    const Problem* shared_problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind
) noexcept nogil:
    """Sets `batch.loss_sum` to the loss of the rows' current factors, without penalties."""
    cdef Problem problem = shared_problem[0]
    cdef const float* group[GROUP_SIZE]
    cdef double loss = 0
    cdef Py_ssize_t row, position, end
    cdef vec bias, scores, right_hand_sides, losses
    for row in range(batch.first_row, batch.first_row + batch.row_count):
        position, end = max(problem.offsets[row], batch.start), min(problem.offsets[row + 1], batch.end)
        bias = splat(problem.unknown_biases[row] if problem.unknown_biases else <float>0)
        while position < end:
            prefetch_ahead(&problem, position, min(position + GROUP_SIZE, end))
            gather_group(&problem, position, group)
            scores = compute_group_products(group, problem.unknown_factors + row * stride, stride)
            right_hand_sides = compute_group_right_hand_sides(&problem, position, loss_kind)
            losses = compute_group_losses(&problem, position, right_hand_sides, scores + bias, loss_kind)
            loss += reduce_sum(losses * get_group_mask(end - position), GROUP_SIZE)
            position += GROUP_SIZE
    batch.loss_sum = loss


def sum_squared_errors(rows: object, unknown: object, fixed: object, double[::1] task_losses, int threads) -> None:
    """Sets `task_losses` to the squared loss of each task's rows."""
    cdef Problem problem = create_problem(rows, unknown, fixed, SQUARED_LOSS)
    cdef const int64_t[::1] boundaries = rows.task_boundaries
    cdef Py_ssize_t task
    for task in prange(task_losses.shape[0], nogil=True, schedule="dynamic", num_threads=threads):
        task_losses[task] = compute_loss(
            &problem, boundaries[task], boundaries[task + 1] - boundaries[task], 0, problem.entry_count
        )
