# Solves a batch of up to LANES rows exactly: long rows by their normal equations, and short rows in the dual form.
#
# Both start from each entry's equation: the fixed side's factors, a 1 for the bias, and the target, all multiplied by
# the square root of the entry's weight.
from libc.math cimport sqrtf

from lasgd.runtime.native.loss cimport LossKind
from lasgd.runtime.native.simd cimport LANES, load, splat, store, vec, vmadd, vsqrt
from lasgd.runtime.native.tiles cimport TILE_ROWS
from lasgd.solve.cholesky cimport PANEL_SIZE, clamp_penalty, compute_panel_products, solve_systems, transpose_vectors
from lasgd.solve.gram cimport CHUNK_SIZE, GramOutput, compute_gram_band
from lasgd.solve.loss_terms cimport compute_right_hand_side, get_weight, is_loss_from_exact_solve
from lasgd.solve.problem cimport (
    PREFETCH_DISTANCE, UNKNOWN_LOSS, Batch, Problem, Scratch, get_degree, get_fixed_factors, get_partial_sums,
    is_loss_accurate, prefetch_ahead, prefetch_entries,
)


cdef inline Py_ssize_t compute_pitch(Py_ssize_t width) noexcept nogil:
    # The padding holds a partial last panel, and maps consecutive rows to different cache sets.
    return width + PANEL_SIZE


cdef inline void write_equation(
    const Problem* problem, Py_ssize_t position, float* equation, LossKind loss_kind
) noexcept nogil:
    cdef const float* factors = get_fixed_factors(problem, position)
    cdef float scale = compute_scale(problem, position, loss_kind)
    cdef Py_ssize_t vector
    for vector in range(problem.stride // LANES):
        store(equation + vector * LANES, load(factors + vector * LANES, LANES) * splat(scale), LANES)
    if problem.fixed_biases:
        equation[problem.factor_count] = scale
    equation[problem.unknown_count] = compute_target(problem, position, scale, loss_kind)


cdef inline float compute_scale(const Problem* problem, Py_ssize_t position, LossKind loss_kind) noexcept nogil:
    return sqrtf(get_weight(problem, position, loss_kind))


cdef inline float compute_target(
    const Problem* problem, Py_ssize_t position, float scale, LossKind loss_kind
) noexcept nogil:
    return compute_right_hand_side(problem, position, loss_kind) / scale if scale > 0 else <float>0


cdef inline void solve_normal_equations(
    const Problem* problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind
) noexcept nogil:
    """Solves rows that have at least as many entries as unknowns."""
    cdef Scratch scratch = batch.scratch
    cdef Py_ssize_t first_row = batch.first_row, unknown_count = problem.unknown_count
    cdef Py_ssize_t pitch = compute_pitch(problem.width), i, vector, level, row
    cdef GramOutput output
    cdef vec* matrix = scratch.matrix
    cdef vec* right_hand_side = matrix + unknown_count * pitch
    cdef vec penalties[LANES]
    cdef vec prior_means[LANES]
    # For each unknown, its clamped penalty and then its prior mean.
    cdef vec* priors = scratch.vectors
    cdef vec loss_at_zero, loss, deviation
    cdef int row_count = batch.row_count, lane
    for lane in range(row_count):
        row, output = first_row + lane, GramOutput(matrix + lane, pitch, LANES, False)
        if row < problem.segments.row_count:
            sum_segment_grams(problem, row, output)
        else:
            sum_normal_equations(
                problem, problem.offsets[row], problem.offsets[row + 1], output, <float*>scratch.equations, loss_kind
            )
    for i in range(unknown_count + 1):
        for vector in range(i // LANES + 1):
            transpose_vectors(matrix + i * pitch + vector * LANES)
    for vector in range((unknown_count + LANES - 1) // LANES):
        for lane in range(LANES):
            level = problem.levels[first_row + min(lane, row_count - 1)]
            penalties[lane] = load(problem.penalties + level * problem.width + vector * LANES, LANES)
            prior_means[lane] = load(problem.prior_means + level * problem.width + vector * LANES, LANES)
        transpose_vectors(penalties)
        transpose_vectors(prior_means)
        for lane in range(min(<Py_ssize_t>LANES, unknown_count - vector * LANES)):
            i = vector * LANES + lane
            priors[2 * i], priors[2 * i + 1] = clamp_penalty(matrix[i * pitch + i], penalties[lane]), prior_means[lane]
            matrix[i * pitch + i] += priors[2 * i]
            right_hand_side[i] = vmadd(priors[2 * i], prior_means[lane], right_hand_side[i])
            right_hand_side[unknown_count] = vmadd(
                priors[2 * i] * prior_means[lane], prior_means[lane], right_hand_side[unknown_count]
            )
    loss_at_zero = right_hand_side[unknown_count]
    solve_systems(matrix, pitch, unknown_count)
    # The factorization replaces the targets' sum of squares with 1 / sqrt(the minimum of the penalized loss).
    loss = splat(1) / (right_hand_side[unknown_count] * right_hand_side[unknown_count])
    for i in range(unknown_count):
        deviation = right_hand_side[i] - priors[2 * i + 1]
        loss = vmadd(-priors[2 * i] * deviation, deviation, loss)
    cdef float* row_losses = batch.row_losses
    store(row_losses, loss if is_loss_from_exact_solve(loss_kind) else splat(UNKNOWN_LOSS), LANES)
    for lane in range(row_count if is_loss_from_exact_solve(loss_kind) else 0):
        if not is_loss_accurate(row_losses[lane], (<float*>&loss_at_zero)[lane]):
            row_losses[lane] = UNKNOWN_LOSS
    write_solutions(problem, right_hand_side, first_row, row_count, stride)


cdef inline void compute_segment_gram(
    const Problem* problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind
) noexcept nogil:
    """Stores the normal equations of the entries of `batch` in its matrix, in rows of `problem.width` floats."""
    cdef GramOutput output = GramOutput(batch.scratch.matrix, problem.width // LANES, 1, False)
    sum_normal_equations(problem, batch.start, batch.end, output, <float*>batch.scratch.equations, loss_kind)


cdef inline void sum_segment_grams(const Problem* problem, Py_ssize_t row, GramOutput output) noexcept nogil:
    cdef Py_ssize_t i, vector, segment
    cdef vec total
    for i in range(problem.unknown_count + 1):
        for vector in range(i // LANES + 1):
            total = splat(0)
            for segment in range(problem.segments.row_offsets[row], problem.segments.row_offsets[row + 1]):
                total += load(get_partial_sums(problem, segment) + i * problem.width + vector * LANES, LANES)
            output.base[i * output.pitch + vector * output.vector_stride] = total


cdef inline void sum_normal_equations(
    const Problem* shared_problem, Py_ssize_t start, Py_ssize_t end, GramOutput output, float* chunk, LossKind loss_kind
) noexcept nogil:
    # The compiler can prove that no store aliases a local copy.
    cdef Problem problem = shared_problem[0]
    cdef Py_ssize_t chunk_size, index, band
    cdef Py_ssize_t band_count = problem.unknown_count // TILE_ROWS + 1, prefetches_per_band, prefetch_count
    while start < end:
        chunk_size = min(end - start, <Py_ssize_t>CHUNK_SIZE)
        for index in range(chunk_size):
            write_equation(&problem, start + index, chunk + index * problem.width, loss_kind)
        prefetches_per_band, prefetch_count = (chunk_size + band_count - 1) // band_count, 0
        for band in range(band_count - 1, -1, -1):
            # The next chunk's prefetches are spread over the bands, so that the arithmetic hides their latency.
            prefetch_ahead(
                &problem, start + prefetch_count, start + min(prefetch_count + prefetches_per_band, chunk_size)
            )
            prefetch_count += prefetches_per_band
            compute_gram_band(output, chunk, problem.width, chunk_size, band * TILE_ROWS, problem.unknown_count + 1)
        start += chunk_size
        output.accumulate = True


cdef struct DualPrior:
    const float* scales  # the reciprocal square root of each unknown's penalty
    const float* means
    bint has_means  # whether any is nonzero


cdef inline void write_dual_equations(
    const Problem* problem, const Batch* batch, Py_ssize_t index, DualPrior prior, vec* equation, LossKind loss_kind
) noexcept nogil:
    """Writes the equation of entry `index` of each row to a lane, for unknowns standardized by `prior`."""
    cdef Py_ssize_t start = problem.offsets[batch.first_row], degree = get_degree(problem, batch.first_row)
    cdef Py_ssize_t position, vector, offset
    cdef const float* factors[LANES]
    cdef float scales[LANES]
    cdef float targets[LANES]
    cdef vec block[LANES]
    cdef int lane
    for lane in range(LANES):
        position = start + min(lane, batch.row_count - 1) * degree + index
        factors[lane], scales[lane] = get_fixed_factors(problem, position), compute_scale(problem, position, loss_kind)
        targets[lane] = compute_target(problem, position, scales[lane], loss_kind)
    cdef vec scale = load(scales, LANES), prior_score = splat(0), element
    for vector in range((problem.factor_count + LANES - 1) // LANES):
        offset = vector * LANES
        for lane in range(LANES):
            block[lane] = load(factors[lane] + offset, LANES)
        transpose_vectors(block)
        for lane in range(LANES):
            element = block[lane] * scale
            equation[offset + lane] = element * splat(prior.scales[offset + lane])
            if prior.has_means:
                prior_score = vmadd(element, splat(prior.means[offset + lane]), prior_score)
    if problem.fixed_biases:
        equation[problem.factor_count] = scale * splat(prior.scales[problem.factor_count])
        prior_score = vmadd(scale, splat(prior.means[problem.factor_count]), prior_score)
    equation[problem.unknown_count] = load(targets, LANES) - prior_score


cdef inline void solve_dual_form(
    const Problem* shared_problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind
) noexcept nogil:
    """Solves rows of one degree n. With equations Z and penalties D, the system is the n by n matrix Z D^-1 Z' + I."""
    cdef Problem problem = shared_problem[0]
    cdef Scratch scratch = batch.scratch
    cdef int row_count = batch.row_count
    cdef Py_ssize_t first_row = batch.first_row, unknown_count = problem.unknown_count
    cdef Py_ssize_t degree = get_degree(&problem, first_row)
    cdef Py_ssize_t equation_pitch = compute_pitch(problem.width), pitch = compute_pitch(degree)
    cdef Py_ssize_t i, j, vector, panel_row, panel_column
    cdef const float* penalties = problem.penalties + problem.levels[first_row] * problem.width
    cdef const float* prior_means = problem.prior_means + problem.levels[first_row] * problem.width
    cdef vec* matrix = scratch.matrix
    cdef vec* right_hand_side = matrix + degree * pitch
    cdef vec* dual_penalties = scratch.vectors
    # The solution overwrites `dual_penalties` after their last use.
    cdef vec* solution = scratch.vectors
    cdef float* prior_scales = <float*>(solution + equation_pitch)
    cdef DualPrior prior = DualPrior(prior_scales, prior_means, False)
    cdef vec products[PANEL_SIZE * PANEL_SIZE]
    cdef vec loss, deviation
    # The next batch's prefetches are spread over the panels, so that the arithmetic hides their latency.
    cdef Py_ssize_t panel_row_count = (degree + PANEL_SIZE - 1) // PANEL_SIZE
    cdef Py_ssize_t prefetches_per_panel = (degree * row_count - 1) * 2 // (panel_row_count * (panel_row_count + 1)) + 1
    cdef Py_ssize_t prefetch_start = problem.offsets[first_row] + max(degree * row_count, PREFETCH_DISTANCE)

    for vector in range((unknown_count + LANES - 1) // LANES):
        store(prior_scales + vector * LANES, splat(1) / vsqrt(load(penalties + vector * LANES, LANES)), LANES)
    for j in range(unknown_count):
        prior.has_means |= prior_means[j] != 0
    for i in range(degree):
        write_dual_equations(&problem, batch, i, prior, scratch.equations + i * equation_pitch, loss_kind)

    for panel_row in range(panel_row_count):
        for panel_column in range(panel_row + 1):
            prefetch_entries(&problem, prefetch_start, prefetch_start + prefetches_per_panel, True)
            prefetch_start += prefetches_per_panel
            compute_panel_products(
                products, scratch.equations + panel_row * PANEL_SIZE * equation_pitch,
                scratch.equations + panel_column * PANEL_SIZE * equation_pitch, equation_pitch, unknown_count,
            )
            for i in range(PANEL_SIZE):
                for j in range(PANEL_SIZE):
                    matrix[(panel_row * PANEL_SIZE + i) * pitch + panel_column * PANEL_SIZE + j] = (
                        products[i * PANEL_SIZE + j]
                    )
    for i in range(degree):
        dual_penalties[i] = clamp_penalty(matrix[i * pitch + i], splat(1))
        matrix[i * pitch + i] += dual_penalties[i]
        right_hand_side[i] = scratch.equations[i * equation_pitch + unknown_count]
    solve_systems(matrix, pitch, degree)
    # An equation's residual is its dual unknown times its dual penalty.
    loss = splat(0)
    for i in range(degree):
        loss = vmadd(right_hand_side[i] * dual_penalties[i], right_hand_side[i] * dual_penalties[i], loss)
    store(batch.row_losses, loss if is_loss_from_exact_solve(loss_kind) else splat(UNKNOWN_LOSS), LANES)

    for j in range(unknown_count):
        deviation = splat(0)
        for i in range(degree):
            deviation = vmadd(right_hand_side[i], scratch.equations[i * equation_pitch + j], deviation)
        solution[j] = vmadd(deviation, splat(prior_scales[j]), splat(prior_means[j]))
    write_solutions(&problem, solution, first_row, row_count, stride)


cdef inline void write_solutions(
    const Problem* problem, vec* solution, Py_ssize_t first_row, int row_count, Py_ssize_t stride
) noexcept nogil:
    """Stores each lane of `solution` in a row of the unknown side. This overwrites `solution`."""
    cdef Py_ssize_t index, vector
    cdef float* factors = problem.unknown_factors + first_row * stride
    cdef int lane
    if problem.unknown_biases:
        for lane in range(row_count):
            problem.unknown_biases[first_row + lane] = (<float*>(solution + problem.factor_count))[lane]
    for index in range(problem.factor_count, stride):
        solution[index] = splat(0)
    for vector in range(stride // LANES):
        transpose_vectors(solution + vector * LANES)
    for lane in range(row_count):
        for vector in range(stride // LANES):
            store(factors + lane * stride + vector * LANES, solution[vector * LANES + lane], LANES)
