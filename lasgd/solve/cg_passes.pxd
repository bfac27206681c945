# The passes of conjugate gradients over a range of a row's entries.
from libc.stdint cimport int32_t

from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.loss cimport LossKind
from lasgd.runtime.native.simd cimport LANES, load, reduce_sum, splat, store, vec, vmadd
from lasgd.solve.entry_groups cimport GROUP_SIZE, compute_group_products, gather_group, get_group_mask
from lasgd.solve.loss_terms cimport (
    compute_group_losses, compute_group_right_hand_sides, get_group_weights, is_diagonal_estimated,
)
from lasgd.solve.problem cimport (
    CURVATURE_PASS, PRODUCT_PASS, RESIDUAL_PASS, Batch, Pass, PassType, Problem, prefetch_entries,
)

cdef enum:
    # All errors of a chunk of entries are computed before any is used, which hides the latency of the reductions.
    MAX_CHUNK_SIZE = 64
    # The fixed factors of two chunks fit in the L1 cache, which is larger on most processors with AVX-512.
    MAX_CHUNK_FLOATS = 2048 * (1 + LANES // 16)
    # This many independent sums hide the latency of a multiply-add.
    ACCUMULATOR_COUNT = 8


cdef struct Chunk:
    Py_ssize_t entry_count
    # The arrays are padded to a whole group, with weights and errors of zero.
    const float* factors[MAX_CHUNK_SIZE]
    float weights[MAX_CHUNK_SIZE]
    float errors[MAX_CHUNK_SIZE]
    const int32_t* prefetch_columns  # NULL if the next chunk is in the cache


cdef inline Py_ssize_t compute_chunk_size(Py_ssize_t stride) noexcept nogil:
    return max(min(<Py_ssize_t>MAX_CHUNK_SIZE, MAX_CHUNK_FLOATS // stride // GROUP_SIZE * GROUP_SIZE), GROUP_SIZE)


cdef inline void run_pass(
    const Problem* shared_problem, Batch* batch, Py_ssize_t stride, LossKind loss_kind
) noexcept nogil:
    """Runs `batch.cg_pass` over the entries from `batch.start` to `batch.end`."""
    cdef Problem problem = shared_problem[0]
    problem.stride = stride
    if batch.cg_pass.pass_type == RESIDUAL_PASS:
        process_entries(&problem, batch, RESIDUAL_PASS, loss_kind)
    elif batch.cg_pass.pass_type == PRODUCT_PASS:
        process_entries(&problem, batch, PRODUCT_PASS, loss_kind)
    else:
        process_entries(&problem, batch, CURVATURE_PASS, loss_kind)


cdef inline void process_entries(
    const Problem* problem, Batch* batch, PassType pass_type, LossKind loss_kind
) noexcept nogil:
    cdef Pass cg_pass = batch.cg_pass
    cdef Py_ssize_t stride = problem.stride, start = batch.start, end = batch.end, offset, prefetch_start, group_index
    cdef Py_ssize_t max_chunk_size = compute_chunk_size(stride)
    cdef const float* group[GROUP_SIZE]
    cdef Chunk chunk
    cdef vec bias = splat(cg_pass.vector[stride] if problem.fixed_biases else <float>0), error_sums = splat(0)
    cdef bint with_diagonal = pass_type == RESIDUAL_PASS and not is_diagonal_estimated(loss_kind)
    cdef vec weight_sums = splat(0), mask, weights, errors, losses, scores, right_hand_sides, sums
    cdef double total = 0
    cdef int member
    if pass_type == RESIDUAL_PASS and problem.fixed_biases:
        cg_pass.diagonal[stride] += end - start
    while start < end:
        chunk.entry_count, sums, prefetch_start = min(end - start, max_chunk_size), splat(0), start + max_chunk_size
        if prefetch_start >= end:
            prefetch_start = min(prefetch_start - end + cg_pass.next_start, problem.entry_count)
        chunk.prefetch_columns = problem.columns + prefetch_start if cg_pass.needs_prefetch else NULL
        for group_index in range((chunk.entry_count + GROUP_SIZE - 1) // GROUP_SIZE):
            offset = group_index * GROUP_SIZE
            gather_group(problem, start + offset, group)
            mask = get_group_mask(chunk.entry_count - offset)
            weights = get_group_weights(problem, start + offset, loss_kind) * mask
            scores = compute_group_products(group, cg_pass.vector, stride) + bias
            errors = -weights * scores
            if pass_type == CURVATURE_PASS:
                sums = vmadd(-errors, scores, sums)
                if cg_pass.needs_prefetch:
                    prefetch_entries(problem, prefetch_start + offset, prefetch_start + offset + GROUP_SIZE, False)
                continue
            if pass_type == RESIDUAL_PASS:
                right_hand_sides = compute_group_right_hand_sides(problem, start + offset, loss_kind)
                if with_diagonal:
                    store(chunk.weights + offset, weights, GROUP_SIZE)
                weight_sums += weights
                errors = vmadd(right_hand_sides, mask, errors)
                losses = compute_group_losses(problem, start + offset, right_hand_sides, scores, loss_kind)
                sums = vmadd(losses, mask, sums)
                for member in range(GROUP_SIZE if problem.fixed_biases else 0):
                    prefetch(problem.fixed_biases + problem.columns[prefetch_start + offset + member])
            for member in range(GROUP_SIZE):
                chunk.factors[offset + member] = group[member]
            store(chunk.errors + offset, errors, GROUP_SIZE)
            error_sums += errors
        if pass_type != CURVATURE_PASS:
            accumulate_chunk(problem, &chunk, &cg_pass, with_diagonal)
        if pass_type != PRODUCT_PASS:
            total += reduce_sum(sums, GROUP_SIZE)
        start += chunk.entry_count
    if pass_type != CURVATURE_PASS and problem.fixed_biases:
        cg_pass.product[stride] += reduce_sum(error_sums, GROUP_SIZE)
    if pass_type == RESIDUAL_PASS and not with_diagonal:
        cg_pass.diagonal[0] += reduce_sum(weight_sums, GROUP_SIZE)
    batch.loss_sum = total


cdef inline void accumulate_chunk(
    const Problem* problem, const Chunk* chunk, const Pass* cg_pass, bint with_diagonal
) noexcept nogil:
    """Adds the fixed factors times the errors to the product, and their weighted squares to the diagonal."""
    cdef Py_ssize_t offset = 0
    if not with_diagonal:
        offset = accumulate_slices(problem, chunk, cg_pass, offset, 8, False)
    offset = accumulate_slices(problem, chunk, cg_pass, offset, 4, with_diagonal)
    if 2 * LANES >= CACHE_LINE_FLOATS:
        offset = accumulate_slices(problem, chunk, cg_pass, offset, 2, with_diagonal)
    if LANES == CACHE_LINE_FLOATS:
        accumulate_slices(problem, chunk, cg_pass, offset, 1, with_diagonal)


cdef inline Py_ssize_t accumulate_slices(
    const Problem* problem, const Chunk* chunk, const Pass* cg_pass, Py_ssize_t offset, int vector_count,
    bint with_diagonal,
) noexcept nogil:
    """Processes the factors from `offset` in slices of `vector_count` vectors, whose sums stay in registers.

    Returns the offset of the remainder.
    """
    cdef vec products[ACCUMULATOR_COUNT]
    cdef vec squares[ACCUMULATOR_COUNT]
    cdef vec x
    cdef int unroll_count = min(ACCUMULATOR_COUNT // (vector_count << with_diagonal), 4), member, vector, index
    cdef Py_ssize_t entry
    cdef const float* upcoming
    while offset + vector_count * LANES <= problem.stride:
        for index in range(ACCUMULATOR_COUNT):
            products[index] = squares[index] = splat(0)
        entry = 0
        while entry < chunk.entry_count:
            for member in range(unroll_count):
                if chunk.prefetch_columns:
                    # All loads of this loop hit the L1 cache, so the memory bandwidth is free for the next chunk.
                    upcoming = problem.fixed_factors + chunk.prefetch_columns[entry + member] * problem.stride + offset
                    for index in range(vector_count * LANES // CACHE_LINE_FLOATS):
                        prefetch(upcoming + index * CACHE_LINE_FLOATS)
                for vector in range(vector_count):
                    x = load(chunk.factors[entry + member] + offset + vector * LANES, LANES)
                    index = member * vector_count + vector
                    products[index] = vmadd(x, splat(chunk.errors[entry + member]), products[index])
                    if with_diagonal:
                        squares[index] = vmadd(x * x, splat(chunk.weights[entry + member]), squares[index])
            entry += unroll_count
        for vector in range(vector_count):
            for member in range(1, unroll_count):
                products[vector] += products[member * vector_count + vector]
                squares[vector] += squares[member * vector_count + vector]
            add_vector(cg_pass.product + offset + vector * LANES, products[vector])
            if with_diagonal:
                add_vector(cg_pass.diagonal + offset + vector * LANES, squares[vector])
        offset += vector_count * LANES
    return offset


cdef inline void add_vector(float* output, vec x) noexcept nogil:
    store(output, load(output, LANES) + x, LANES)
