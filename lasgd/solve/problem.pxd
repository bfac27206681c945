# The least-squares problem of half an ALS epoch: for each row, a weighted ridge regression on the fixed side.
from libc.stdint cimport int32_t, int64_t

from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.loss cimport LossKind
from lasgd.runtime.native.simd cimport vec

cdef enum:
    # The fixed side's factors are prefetched this many entries before their use.
    PREFETCH_DISTANCE = 64
    # A solver reports this for a row whose loss must be computed by another pass over its entries.
    UNKNOWN_LOSS = -1


cdef struct Segments:
    # The arrays of the `Segments` in segments.py.
    Py_ssize_t row_count
    const int64_t* row_offsets
    const int64_t* offsets
    const int64_t* rows
    float* partial_sums  # `partial_size` floats for each segment: a Gram matrix, or the two outputs of a `Pass`
    Py_ssize_t partial_size
    int64_t* cursors
    double* totals  # each segment's `loss_sum`
    float* row_losses


cdef struct Problem:
    Py_ssize_t entry_count
    Py_ssize_t column_count
    const int64_t* offsets
    const int32_t* columns
    const float* values  # from `Loss.compute_entries`; only loss_terms.pxd interprets them
    LossKind loss_kind
    const float* fixed_factors
    const float* fixed_biases  # NULL for a model without biases
    float* unknown_factors
    float* unknown_biases
    Py_ssize_t stride  # of both factor matrices, in floats; a multiple of CACHE_LINE_FLOATS
    Py_ssize_t factor_count
    Py_ssize_t unknown_count  # the factors, then the bias if there is one
    # `penalties` and `prior_means` have `width` floats for each level of degree, and `levels` has each row's level.
    const int32_t* levels
    const float* penalties
    const float* prior_means
    Py_ssize_t width
    const float* mean_squares  # of each fixed factor; read only if `is_diagonal_estimated`
    # Rows of at least `min_cg_degree` entries get `cg_steps` steps of conjugate gradients. Others are solved exactly.
    int cg_steps
    Py_ssize_t min_cg_degree
    Py_ssize_t max_system_size  # of a row that is solved exactly
    Segments segments


cdef enum PassType:
    # With the weighted Gram matrix A of the entries and their right-hand side b:
    RESIDUAL_PASS  # adds b - A `vector` to `product` and the diagonal of A to `diagonal`, and sums the loss
    PRODUCT_PASS  # subtracts A `vector` from `product`
    CURVATURE_PASS  # only sums `vector`' A `vector`
    NO_PASS


cdef struct Pass:
    # One pass of conjugate gradients over entries of a row.
    PassType pass_type
    const float* vector
    float* product
    float* diagonal  # if `is_diagonal_estimated`, the pass only adds the sum of the weights to its first element
    bint needs_prefetch
    Py_ssize_t next_start  # the position of the entries that the thread reads next


cdef struct Scratch:
    vec* matrix  # of the normal equations, or of the dual form
    vec* equations  # a chunk of the equations of one long row, or all those of a batch of short rows
    vec* vectors  # two temporary vectors of the unknowns


cdef struct Batch:
    # The consecutive rows that one call of a row kernel processes, with the thread's memory and the outputs.
    Py_ssize_t first_row
    Py_ssize_t row_count
    Scratch scratch
    float* row_losses  # LANES floats, in which a solver stores each row's loss or UNKNOWN_LOSS
    # A kernel that only sums over entries reads those from `start` to `end`.
    Py_ssize_t start
    Py_ssize_t end
    Pass cg_pass
    double loss_sum


ctypedef void (*BatchFunction)(const Problem* problem, Batch* batch) noexcept nogil


cdef inline Problem create_problem(object rows, object unknown, object fixed, LossKind loss_kind):
    """Returns pointers into a `SparseRows` and two `SolverMatrix` objects, which must outlive the result.

    The fields of the prior, of the solver's settings and of the segments are zero.
    """
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] columns = rows.columns, levels = rows.order.slot_levels
    cdef const float[::1] values = rows.values, fixed_biases
    cdef const float[:, ::1] fixed_factors = fixed.factors
    cdef float[:, ::1] unknown_factors = unknown.factors
    cdef float[::1] unknown_biases
    cdef Problem problem = Problem(
        rows.entry_count, fixed_factors.shape[0], &offsets[0], &columns[0], &values[0], loss_kind,
        &fixed_factors[0, 0], NULL, &unknown_factors[0, 0], NULL,
        unknown_factors.shape[1], unknown.factor_count, unknown.factor_count, &levels[0], NULL, NULL, 0, NULL, 0, 0, 0,
        Segments(0, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL),
    )
    if unknown.biases is not None:
        unknown_biases, fixed_biases = unknown.biases, fixed.biases
        problem.unknown_biases, problem.fixed_biases = &unknown_biases[0], &fixed_biases[0]
        problem.unknown_count += 1
    return problem


cdef inline Segments create_segments(object segments):
    """Returns pointers into `segments`, which must outlive the result."""
    cdef const int64_t[::1] row_offsets = segments.row_offsets, offsets = segments.offsets, rows = segments.rows
    cdef float[:, ::1] partial_sums = segments.partial_sums
    cdef int64_t[::1] cursors = segments.cursors
    cdef double[::1] totals = segments.totals
    cdef float[::1] row_losses = segments.row_losses
    return Segments(
        segments.row_count, &row_offsets[0], &offsets[0], &rows[0], &partial_sums[0, 0], partial_sums.shape[1],
        &cursors[0], &totals[0], &row_losses[0],
    )


cdef inline float* get_partial_sums(const Problem* problem, Py_ssize_t segment) noexcept nogil:
    return problem.segments.partial_sums + segment * problem.segments.partial_size


cdef inline Py_ssize_t get_degree(const Problem* problem, Py_ssize_t row) noexcept nogil:
    return problem.offsets[row + 1] - problem.offsets[row]


cdef inline const float* get_fixed_factors(const Problem* problem, Py_ssize_t position) noexcept nogil:
    return problem.fixed_factors + problem.columns[position] * problem.stride


cdef inline bint is_loss_accurate(float loss, float minuend) noexcept nogil:
    """A solver obtains `loss` by subtraction from `minuend`, so a relatively small one suffers from cancellation."""
    return loss > <float>0.01 * minuend


cdef inline void prefetch_ahead(const Problem* problem, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Prefetches for the entries that follow those from `start` to `end` by PREFETCH_DISTANCE."""
    prefetch_entries(problem, start + PREFETCH_DISTANCE, end + PREFETCH_DISTANCE, True)


cdef inline void prefetch_entries(
    const Problem* problem, Py_ssize_t start, Py_ssize_t end, bint with_biases
) noexcept nogil:
    cdef Py_ssize_t position, offset
    cdef const float* factors
    for position in range(start, min(end, problem.entry_count)):
        factors = get_fixed_factors(problem, position)
        for offset in range(0, problem.stride, 16):
            prefetch(factors + offset)
        if with_biases and problem.fixed_biases:
            prefetch(problem.fixed_biases + problem.columns[position])
