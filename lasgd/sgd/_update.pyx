"""The SGD update (Gülcan, Algorithm 1), for every rule and schedule."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uint64_t

from lasgd.layout.entries cimport Entry, NarrowEntry, WideEntry
from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.locks cimport acquire, get_monotonic_seconds, release, try_acquire
from lasgd.runtime.native.loss cimport SQUARED_LOSS, LossKind, get_loss_kind
from lasgd.runtime.native.simd cimport (
    LANES, add_product, dot, flush_subnormals, get_first_lane, load, madd, reduce_sum, restore_float_mode, splat, store,
    vec, vmadd,
)
from lasgd.sgd.update_types cimport Accumulator, EntryRange, Operands, RowState, Step, UpdateContext

cdef enum:
    # The number of vectors of each row that stay in registers. AVX-512 has twice as many registers as the others.
    REGISTER_VECTORS = 4 + 4 * (LANES // 16)
    MAX_UNROLLED_STRIDE = 128
    # The update of a longer row fills the processor's scheduler while it waits for the dot product, and then saturates
    # the store port. So it is interleaved with the loads for the dot product of the entry after the next.
    MAX_UNPIPELINED_STRIDE = 8 * LANES
    # The prefetch distance, in entries, is long enough to hide the latency of DRAM on sparse data, and short enough
    # that the prefetched rows stay in the L1 cache.
    MIN_PREFETCH_DISTANCE = 16
    MAX_PREFETCH_DISTANCE = 64
    PREFETCH_DISTANCE_FLOATS = 64 * 32
    # The hardware prefetcher loads the rest of a longer row.
    MAX_PREFETCHED_ROW_FLOATS = 256


cdef struct RowPair:
    float* p
    float* q


cdef struct RowUpdate:
    # factors = decay * factors + scale * the other side's factors
    vec decay, scale
    float bias  # after the update


cdef struct Update:
    RowUpdate row, column


def get_kernel(str loss_name) -> object:
    """Returns a capsule with the `UpdateKernel` of a loss, for `BlockRunner`. Raises ValueError if there is none."""
    kernels = {SQUARED_LOSS: PyCapsule_New(<void*>update_with_squared_loss, "lasgd update", NULL)}
    return kernels[get_loss_kind(loss_name, kernels, "SGD")]


cdef void update_with_squared_loss(
    const UpdateContext* context, const EntryRange* entry_range, Accumulator* accumulator
) noexcept nogil:
    update_range(context, entry_range, accumulator, SQUARED_LOSS)


cdef inline float compute_negative_gradient(float target, float prediction, LossKind loss_kind) noexcept nogil:
    """The negative derivative of the loss with respect to `prediction`, with a case for each kernel of `get_kernel`."""
    if loss_kind == SQUARED_LOSS:
        return target - prediction


# The next three functions turn values that are fixed for a whole fit into constants. The compiler then specializes
# the loop over the entries for each combination, and unrolls the loops over a row.

cdef inline void update_range(
    const UpdateContext* epoch_context, const EntryRange* entry_range, Accumulator* accumulator, LossKind loss_kind
) noexcept nogil:
    cdef UpdateContext context = epoch_context[0]
    context.rows = offset_operands(epoch_context.rows, entry_range.row_base, epoch_context.stride)
    context.columns = offset_operands(epoch_context.columns, entry_range.column_base, epoch_context.stride)
    cdef uint64_t float_mode = flush_subnormals()
    if epoch_context.has_wide_entries:
        dispatch_on_locks(context, <WideEntry*>epoch_context.entries, entry_range, accumulator, loss_kind)
    else:
        dispatch_on_locks(context, <NarrowEntry*>epoch_context.entries, entry_range, accumulator, loss_kind)
    restore_float_mode(float_mode)


cdef inline void dispatch_on_locks(
    UpdateContext context, Entry* entries, const EntryRange* entry_range, Accumulator* accumulator, LossKind loss_kind
) noexcept nogil:
    if context.rows.locks:
        dispatch_on_stride(context, entries, entry_range, accumulator, loss_kind, True)
    else:
        dispatch_on_stride(context, entries, entry_range, accumulator, loss_kind, False)


cdef inline void dispatch_on_stride(
    UpdateContext context, Entry* entries, const EntryRange* entry_range, Accumulator* accumulator, LossKind loss_kind,
    bint use_locks,
) noexcept nogil:
    if context.stride == 4:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 4)
    elif context.stride == 8:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 8)
    elif context.stride == 16:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 16)
    elif context.stride == 32:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 32)
    elif context.stride == 48:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 48)
    elif context.stride == 64:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 64)
    elif context.stride == 80:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 80)
    elif context.stride == 96:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 96)
    elif context.stride == 112:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 112)
    elif context.stride == 128:
        update_entries(context, entries, entry_range, accumulator, loss_kind, use_locks, 128)
    else:
        # The expression equals the stride, and tells the compiler that it is a large multiple of 16.
        update_entries(
            context, entries, entry_range, accumulator, loss_kind, use_locks,
            max(context.stride, MAX_UNROLLED_STRIDE + 16) & -16,
        )


cdef inline Operands offset_operands(Operands operands, int64_t base_slot, Py_ssize_t stride) noexcept nogil:
    operands.factors += base_slot * stride
    operands.states += base_slot
    if operands.locks:
        operands.locks += base_slot
    return operands


cdef inline void update_entries(
    UpdateContext context, Entry* entries, const EntryRange* entry_range, Accumulator* accumulator, LossKind loss_kind,
    bint use_locks, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t prefetch_distance = min(
        entry_range.end - entry_range.start,
        max(min(PREFETCH_DISTANCE_FLOATS // stride, MAX_PREFETCH_DISTANCE), MIN_PREFETCH_DISTANCE),
    )
    cdef Py_ssize_t start = entry_range.start, tail_start = entry_range.end - prefetch_distance
    cdef Py_ssize_t batch_size, position, column_shift
    cdef Entry* entry
    cdef Entry* batch
    cdef Entry* prefetch_batch
    cdef Entry* lookahead
    cdef Entry* last = entries + entry_range.end - 1
    # In float32, the order of the updates would change the sum enough to change the next epoch's penalty.
    cdef double squared_error = 0, error
    cdef float prediction = 0, next_prediction = 0, target, descent, product
    cdef bint is_pipelined = stride > MAX_UNPIPELINED_STRIDE and not use_locks
    cdef RowPair rows, prefetch_rows
    cdef RowState* row_state
    cdef RowState* column_state
    cdef Update update
    if start == entry_range.end:
        return
    if not entry_range.is_prefetched:
        for position in range(start, start + prefetch_distance):
            prefetch_states(context, &entries[position], 0, use_locks)
            prefetch_factors(get_rows(context, &entries[position], 0, stride), 0, stride)
    if is_pipelined:
        prediction = predict_entry(context, entries + start, stride)
        next_prediction = predict_entry(context, min(entries + start + 1, last), stride)
    while start < entry_range.end:
        batch = entries + start
        if start < tail_start:
            batch_size, prefetch_batch, column_shift = tail_start - start, batch + prefetch_distance, 0
        elif entry_range.next_end - entry_range.next_start >= prefetch_distance:
            batch_size, prefetch_batch = prefetch_distance, entries + entry_range.next_start
            column_shift = entry_range.next_column_base - entry_range.column_base
        else:
            batch_size, prefetch_batch, column_shift = prefetch_distance, batch, 0
        for position in range(batch_size):
            prefetch_states(context, &prefetch_batch[position], column_shift, use_locks)
            prefetch_rows = get_rows(context, &prefetch_batch[position], column_shift, stride)
            entry = batch + position
            rows = get_rows(context, entry, 0, stride)
            if not is_pipelined:
                prefetch_factors(prefetch_rows, 0, stride)
                if use_locks:
                    # Algorithm 2. Every thread locks the row before the column, which prevents deadlock.
                    acquire_lock(&context.rows.locks[entry.row], accumulator)
                    acquire_lock(&context.columns.locks[entry.column], accumulator)
                prediction = predict_entry(context, entry, stride)
            target = compute_target(context, entry.value)
            error = target - prediction
            squared_error += error * error
            row_state, column_state = context.rows.states + entry.row, context.columns.states + entry.column
            descent = compute_negative_gradient(target, prediction, loss_kind)
            update.row = compute_row_update(context.rows, row_state, descent)
            update.column = compute_row_update(context.columns, column_state, descent)
            if is_pipelined:
                row_state.bias, column_state.bias = update.row.bias, update.column.bias
                lookahead = min(entry + 2, last)
                product = update_factors_and_dot(
                    rows, update, get_rows(context, lookahead, 0, stride), prefetch_rows, stride
                )
                prediction, next_prediction = next_prediction, add_biases(context, lookahead, product)
                # The next entry's prediction was computed before this update.
                if entry < last and (entry[1].row == entry.row or entry[1].column == entry.column):
                    prediction = predict_entry(context, entry + 1, stride)
            else:
                # A store to a bias before this would force the compiler to load the rows again.
                update_factors(rows, update, 0, stride, stride)
                row_state.bias, column_state.bias = update.row.bias, update.column.bias
                if use_locks:
                    release(&context.columns.locks[entry.column])
                    release(&context.rows.locks[entry.row])
        start += batch_size
    accumulator.squared_error += squared_error


cdef inline void acquire_lock(int* lock, Accumulator* accumulator) noexcept nogil:
    if not try_acquire(lock):
        wait_for_lock(lock, accumulator)


cdef void wait_for_lock(int* lock, Accumulator* accumulator) noexcept nogil:
    cdef double start_time = get_monotonic_seconds()
    acquire(lock)
    accumulator.lock_waits += 1
    accumulator.wait_seconds += get_monotonic_seconds() - start_time


cdef inline float compute_target(UpdateContext context, float value) noexcept nogil:
    value = value if value > context.minimum else context.minimum
    value = value if value < context.maximum else context.maximum
    return (value - context.center) * context.inverse_scale


cdef inline RowPair get_rows(
    UpdateContext context, Entry* entry, Py_ssize_t column_shift, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t row = entry.row, column = entry.column + column_shift
    return RowPair(context.rows.factors + row * stride, context.columns.factors + column * stride)


cdef inline void prefetch_states(
    UpdateContext context, Entry* entry, Py_ssize_t column_shift, bint use_locks
) noexcept nogil:
    cdef Py_ssize_t row = entry.row, column = entry.column + column_shift
    if use_locks:
        prefetch(context.rows.locks + row)
        prefetch(context.columns.locks + column)
    prefetch(context.rows.states + row)
    prefetch(context.columns.states + column)


cdef inline void prefetch_factors(RowPair rows, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t offset
    if start < MAX_PREFETCHED_ROW_FLOATS:
        for offset in range(0, min(size, MAX_PREFETCHED_ROW_FLOATS), 16):
            prefetch(rows.p + start + offset)
            prefetch(rows.q + start + offset)


cdef inline float predict_entry(UpdateContext context, Entry* entry, Py_ssize_t stride) noexcept nogil:
    cdef RowPair rows = get_rows(context, entry, 0, stride)
    return add_biases(context, entry, dot(rows.p, rows.q, stride))


cdef inline float add_biases(UpdateContext context, Entry* entry, float product) noexcept nogil:
    cdef float bias_sum = context.rows.states[entry.row].bias + context.columns.states[entry.column].bias
    return madd(context.bias_weight, bias_sum, product)


cdef inline RowUpdate compute_row_update(Operands operands, RowState* state, float descent) noexcept nogil:
    cdef Step* step = <Step*>(<char*>operands.steps + state.step_offset)
    cdef vec scale = splat(descent) * splat(step.step_size)
    return RowUpdate(splat(step.decay), scale, madd(step.bias_decay, state.bias, get_first_lane(scale)))


cdef inline void update_factors(
    RowPair rows, Update update, Py_ssize_t start, Py_ssize_t size, Py_ssize_t stride
) noexcept nogil:
    """Updates `size` factors of both rows, from index `start`."""
    # Loading a short row before any store lets the compiler reuse the registers that the dot product loaded.
    # A longer row goes by cache lines, because consecutive stores to one line are faster than alternating ones.
    cdef Py_ssize_t chunk_size = stride if stride <= REGISTER_VECTORS * LANES else CACHE_LINE_FLOATS
    cdef Py_ssize_t vector_count = (chunk_size + LANES - 1) // LANES, vector, _chunk
    cdef float* p = rows.p + start
    cdef float* q = rows.q + start
    cdef vec old_p[REGISTER_VECTORS]
    cdef vec old_q[REGISTER_VECTORS]
    cdef vec updated
    for _chunk in range(size // chunk_size):
        for vector in range(vector_count):
            old_p[vector], old_q[vector] = load(p + vector * LANES, stride), load(q + vector * LANES, stride)
        for vector in range(vector_count):
            updated = vmadd(update.row.scale, old_q[vector], update.row.decay * old_p[vector])
            store(p + vector * LANES, updated, stride)
        for vector in range(vector_count):
            updated = vmadd(update.column.scale, old_p[vector], update.column.decay * old_q[vector])
            store(q + vector * LANES, updated, stride)
        p, q = p + chunk_size, q + chunk_size


cdef inline float update_factors_and_dot(
    RowPair rows, Update update, RowPair dot_rows, RowPair prefetch_rows, Py_ssize_t stride
) noexcept nogil:
    """Updates `rows`, prefetches `prefetch_rows` and returns the `dot` of `dot_rows`, one cache line at a time.

    Each line is updated before the dot product reads it, so `dot_rows` may share a row with `rows`.
    """
    cdef vec sum0 = splat(0), sum1 = sum0, sum2 = sum0, sum3 = sum0
    cdef Py_ssize_t start = 0, _group, _line, _vector
    # As in `dot`, a long row starts with four accumulators. They rotate, so each vector uses the next one.
    if stride >= 8 * LANES:
        for _group in range(stride // (4 * LANES)):
            for _line in range(4 * LANES // CACHE_LINE_FLOATS):
                prefetch_factors(prefetch_rows, start, CACHE_LINE_FLOATS)
                update_factors(rows, update, start, CACHE_LINE_FLOATS, stride)
                for _vector in range(CACHE_LINE_FLOATS // LANES):
                    sum0, sum1, sum2, sum3 = sum1, sum2, sum3, add_product(sum0, dot_rows.p, dot_rows.q, start)
                    start += LANES
        sum0, sum1 = sum0 + sum2, sum1 + sum3
    while start < stride:
        prefetch_factors(prefetch_rows, start, CACHE_LINE_FLOATS)
        update_factors(rows, update, start, CACHE_LINE_FLOATS, stride)
        for _vector in range(CACHE_LINE_FLOATS // LANES):
            sum0, sum1 = sum1, add_product(sum0, dot_rows.p, dot_rows.q, start)
            start += LANES
    return reduce_sum(sum0 + sum1, LANES)
