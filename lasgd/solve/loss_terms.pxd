# Everything in the row solver that depends on the loss. A new least-squares loss adds its cases to this file.
#
# Up to a constant, an entry adds `weight * score**2 - 2 * right_hand_side * score` to the loss, where `score` is the
# row's part of the prediction. Except in `dispatch_on_loss`, `loss_kind` is a constant, so its tests cost nothing.
from lasgd.runtime.native.loss cimport CONFIDENCE_LOSS, SQUARED_LOSS, LossKind, get_loss_kind
from lasgd.runtime.native.simd cimport gather, load, splat, vec, vmax
from lasgd.solve.entry_groups cimport GROUP_SIZE
from lasgd.solve.problem cimport Batch, Problem

ctypedef void (*RowKernel)(const Problem* problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind) noexcept nogil


cdef inline LossKind get_solver_loss_kind(str loss_name) except *:
    return get_loss_kind(loss_name, (SQUARED_LOSS, CONFIDENCE_LOSS), "the row solver")


cdef inline void dispatch_on_loss(
    RowKernel kernel, const Problem* problem, Batch* batch, Py_ssize_t stride
) noexcept nogil:
    """Calls `kernel`, which must name an inline function, so that the compiler specializes it for each loss.

    `stride` equals `problem.stride`. A caller that passes a constant also specializes `kernel` for that stride.
    """
    if problem.loss_kind == CONFIDENCE_LOSS:
        kernel(problem, batch, stride, CONFIDENCE_LOSS)
    else:
        kernel(problem, batch, stride, SQUARED_LOSS)


cdef inline bint is_loss_from_exact_solve(LossKind loss_kind) noexcept nogil:
    """Whether the loss equals the residual sum of squares of the weighted equations, which an exact solve yields."""
    return loss_kind == SQUARED_LOSS


cdef inline bint is_diagonal_estimated(LossKind loss_kind) noexcept nogil:
    """Whether conjugate gradients estimate the entries' part of the diagonal from `Problem.mean_squares`.

    On the principal axes, they converge as fast as with the exact diagonal, which is a quarter of their arithmetic.
    """
    return loss_kind == CONFIDENCE_LOSS


cdef inline float get_weight(const Problem* problem, Py_ssize_t position, LossKind loss_kind) noexcept nogil:
    return problem.values[position] if loss_kind == CONFIDENCE_LOSS else <float>1


cdef inline vec get_group_weights(const Problem* problem, Py_ssize_t position, LossKind loss_kind) noexcept nogil:
    return load(problem.values + position, GROUP_SIZE) if loss_kind == CONFIDENCE_LOSS else splat(1)


cdef inline float compute_right_hand_side(
    const Problem* problem, Py_ssize_t position, LossKind loss_kind
) noexcept nogil:
    cdef float value = problem.values[position]
    if loss_kind == CONFIDENCE_LOSS:
        return value + (value > 0)
    return value - problem.fixed_biases[problem.columns[position]] if problem.fixed_biases else value


cdef inline vec compute_group_right_hand_sides(
    const Problem* problem, Py_ssize_t position, LossKind loss_kind
) noexcept nogil:
    """The vector form of `compute_right_hand_side`. Loading a vector that was stored as scalars would stall."""
    cdef vec values = load(problem.values + position, GROUP_SIZE)
    if loss_kind == CONFIDENCE_LOSS:
        # This adds 1 to each positive weight, since none of those is below 1e-12.
        return values - vmax(values * splat(-1e15), splat(-1))
    return values - gather(problem.fixed_biases, problem.columns + position) if problem.fixed_biases else values


cdef inline vec compute_group_losses(
    const Problem* problem, Py_ssize_t position, vec right_hand_sides, vec scores, LossKind loss_kind
) noexcept nogil:
    """Each entry's loss. A loss over all pairs omits the squared score, which `RowSolver` sums for all pairs."""
    cdef vec errors, preferences
    if loss_kind == CONFIDENCE_LOSS:
        errors, preferences = scores - splat(1), right_hand_sides - get_group_weights(problem, position, loss_kind)
        return right_hand_sides * errors * errors - preferences * scores * scores
    errors = scores - right_hand_sides
    return errors * errors
