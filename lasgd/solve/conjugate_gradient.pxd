# The steps of conjugate gradients for one row, with the diagonal (Jacobi) preconditioner.
#
# The caller alternates between the pass that `CGState` requests and `advance_row`, so it can split a pass among threads
# and interleave the passes of many rows.
from libc.string cimport memcpy, memset

from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.simd cimport LANES, dot, load, reduce_sum, splat, store, vec, vmadd
from lasgd.solve.cholesky cimport add_scaled, clamp_penalty
from lasgd.solve.loss_terms cimport is_diagonal_estimated
from lasgd.solve.problem cimport (
    CURVATURE_PASS, NO_PASS, PRODUCT_PASS, RESIDUAL_PASS, UNKNOWN_LOSS, Pass, Problem,
    is_loss_accurate,
)

cdef enum:
    STATE_VECTOR_COUNT = 7


cdef struct CGState:
    Py_ssize_t row
    Pass cg_pass  # the next one; its `diagonal` becomes the preconditioner
    float* x
    float* residual
    float* direction
    float* penalties
    float* prior_means
    int step
    # The norms are squared norms of the residual, weighted by the preconditioner.
    float norm
    float min_norm
    float initial_loss
    float loss  # finally that of the solution without penalties, or UNKNOWN_LOSS


cdef inline Py_ssize_t get_vector_size(const Problem* problem) noexcept nogil:
    """Each vector has `stride` floats for the factors, then a cache line for the bias if there is one."""
    return problem.stride + CACHE_LINE_FLOATS * (problem.fixed_biases != NULL)


cdef inline void start_row(const Problem* problem, CGState* state, Py_ssize_t row, float* memory) noexcept nogil:
    """Requests the first pass. `memory` has room for STATE_VECTOR_COUNT vectors."""
    cdef Py_ssize_t stride = problem.stride, size = get_vector_size(problem)
    cdef const float* level_penalties = problem.penalties + problem.levels[row] * problem.width
    cdef const float* level_means = problem.prior_means + problem.levels[row] * problem.width
    state.row, state.step = row, 0
    state.x, state.residual, state.direction = memory + 2 * size, memory + 3 * size, memory + 4 * size
    state.penalties, state.prior_means = memory + 5 * size, memory + 6 * size
    state.cg_pass = Pass(RESIDUAL_PASS, state.x, memory, memory + size, True, problem.offsets[row + 1])
    memset(memory, 0, STATE_VECTOR_COUNT * size * sizeof(float))
    memcpy(state.x, problem.unknown_factors + row * stride, stride * sizeof(float))
    memcpy(state.penalties, level_penalties, problem.factor_count * sizeof(float))
    memcpy(state.prior_means, level_means, problem.factor_count * sizeof(float))
    if problem.fixed_biases:
        state.x[stride] = problem.unknown_biases[row]
        state.penalties[stride] = level_penalties[problem.factor_count]
        state.prior_means[stride] = level_means[problem.factor_count]
    state.initial_loss = compute_penalty(state, size)


cdef inline void advance_row(const Problem* problem, CGState* state, float pass_sum) noexcept nogil:
    """Call after each pass, with its sum. Requests the next pass, or stores the solution and requests NO_PASS."""
    cdef Py_ssize_t size = get_vector_size(problem)
    cdef bint can_continue = True
    if state.cg_pass.pass_type == RESIDUAL_PASS:
        state.loss = state.initial_loss = state.initial_loss + pass_sum
        compute_preconditioner(problem, state, size)
    else:
        can_continue = take_step(state, pass_sum, size) and state.step < problem.cg_steps
    if can_continue and choose_direction(state, size):
        # No step follows the last, so it needs no new residual.
        state.cg_pass.pass_type = CURVATURE_PASS if state.step + 1 == problem.cg_steps else PRODUCT_PASS
        state.cg_pass.vector = state.direction
        return
    memcpy(problem.unknown_factors + state.row * problem.stride, state.x, problem.stride * sizeof(float))
    if problem.fixed_biases:
        problem.unknown_biases[state.row] = state.x[problem.stride]
    state.loss -= compute_penalty(state, size)
    if not is_loss_accurate(state.loss, state.initial_loss):
        state.loss = UNKNOWN_LOSS
    state.cg_pass.pass_type = NO_PASS


cdef inline void compute_preconditioner(const Problem* problem, CGState* state, Py_ssize_t size) noexcept nogil:
    cdef float* preconditioner = state.cg_pass.diagonal
    cdef vec diagonal, x, sums = splat(0), weight_sum = splat(preconditioner[0])
    cdef Py_ssize_t vector, offset
    for vector in range(size // LANES):
        offset = vector * LANES
        diagonal, x = load(preconditioner + offset, LANES), load(state.x + offset, LANES)
        if is_diagonal_estimated(problem.loss_kind):
            diagonal = weight_sum * load(problem.mean_squares + offset, LANES)
        diagonal = diagonal + clamp_penalty(diagonal, load(state.penalties + offset, LANES)) + splat(1e-30)
        store(preconditioner + offset, splat(1) / diagonal, LANES)
        store(state.residual + offset, load(state.cg_pass.product + offset, LANES), LANES)
        sums = vmadd(diagonal * x, x, sums)
    # A smaller residual is rounding noise, and a step along it would drift in the null space of the matrix.
    state.min_norm = <float>1e-12 * reduce_sum(sums, LANES)


cdef inline bint choose_direction(CGState* state, Py_ssize_t size) noexcept nogil:
    """Sets the direction, and the product to the penalties' term. Returns False if the row has converged."""
    cdef float* product = state.cg_pass.product
    cdef Py_ssize_t vector, offset
    cdef vec x
    for vector in range(size // LANES):
        offset = vector * LANES
        x = load(state.residual + offset, LANES) * load(state.cg_pass.diagonal + offset, LANES)
        store(product + offset, x, LANES)
    cdef float norm = dot(product, state.residual, size)
    if not norm > state.min_norm:
        return False
    cdef float beta = norm / state.norm if state.step else <float>0
    for vector in range(size // LANES):
        offset = vector * LANES
        x = vmadd(splat(beta), load(state.direction + offset, LANES), load(product + offset, LANES))
        store(state.direction + offset, x, LANES)
        store(product + offset, -x * load(state.penalties + offset, LANES), LANES)
    state.norm = norm
    return True


cdef inline bint take_step(CGState* state, float pass_sum, Py_ssize_t size) noexcept nogil:
    """Minimizes along the direction. Returns False if the curvature along it is rounding noise."""
    cdef float curvature = pass_sum - dot(state.cg_pass.product, state.direction, size)
    if not curvature > <float>1e-5 * state.norm:
        return False
    cdef float step_size = state.norm / curvature
    state.loss -= step_size * state.norm
    state.step += 1
    add_scaled(state.x, step_size, state.direction, size)
    add_scaled(state.residual, step_size, state.cg_pass.product, size)
    return True


cdef inline float compute_penalty(CGState* state, Py_ssize_t size) noexcept nogil:
    """Returns the penalty of `x`, and sets the product to the prior's term of the residual."""
    cdef vec sums = splat(0), deviation, term
    cdef Py_ssize_t vector, offset
    for vector in range(size // LANES):
        offset = vector * LANES
        deviation = load(state.prior_means + offset, LANES) - load(state.x + offset, LANES)
        term = load(state.penalties + offset, LANES) * deviation
        store(state.cg_pass.product + offset, term, LANES)
        sums = vmadd(term, deviation, sums)
    return reduce_sum(sums, LANES)
