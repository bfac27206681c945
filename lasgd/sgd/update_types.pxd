# The argument types of the SGD update kernel.
from libc.stdint cimport int64_t, uint32_t


cdef struct Step:
    # One update of a row, where `descent` is the negative gradient of the loss with respect to the prediction:
    #     factors = decay * factors + step_size * descent * the other side's factors
    #     bias = bias_decay * bias + step_size * descent
    float decay
    float step_size
    float bias_decay


cdef struct RowState:
    float bias
    uint32_t step_offset  # in bytes, into the step table; rows of equal degree share a Step


cdef struct Operands:
    float* factors
    RowState* states
    const Step* steps
    int* locks  # one for each row, or NULL


cdef struct UpdateContext:
    # The arguments that are constant during an epoch.
    Operands rows
    Operands columns
    Py_ssize_t stride
    const void* entries
    bint has_wide_entries
    # An entry's target is (clip(value, minimum, maximum) - center) * inverse_scale.
    float center
    float inverse_scale
    float minimum
    float maximum
    # A bias is a factor that is multiplied by this constant, so it uses the factors' step at no extra cost.
    float bias_weight


cdef struct Accumulator:
    double squared_error
    double lock_waits
    double wait_seconds


cdef struct EntryRange:
    # Consecutive entries of one block, and the base slots to which their rows and columns are relative.
    int64_t start, end, row_base, column_base
    # The range of the same row part that will probably run next. The end of this range prefetches its first rows.
    int64_t next_start, next_end, next_column_base
    bint is_prefetched  # whether the previous range prefetched the first rows of this one


# Applies the updates of `entry_range`, and adds their statistics to `accumulator`.
ctypedef void (*UpdateKernel)(
    const UpdateContext* context, const EntryRange* entry_range, Accumulator* accumulator
) noexcept nogil
