# Vector primitives. A module that cimports them is compiled once per instruction set; load it with `KernelModule`.
from libc.stdint cimport int32_t, uint8_t, uint64_t


cdef extern from "simd.h" nogil:
    enum: LANES, REGISTERS
    # Declared as a float so that Cython lets + - * through to the C compiler.
    ctypedef float vec

    vec load(const float* source, int count)
    vec load_partial(const float* source, int count)
    vec gather(const float* source, const int32_t* indices)
    void store(float* target, vec x, int count)
    vec splat(float x)
    float get_first_lane(vec x)
    float madd(float a, float b, float c)
    vec vmadd(vec a, vec b, vec c)
    vec vmax(vec a, vec b)
    vec vsqrt(vec x)
    unsigned compare_greater_equal(vec a, vec b)
    uint64_t match_bytes(const uint8_t* source, uint8_t byte)
    vec zip_lanes(vec a, vec b, bint upper, int stage)
    vec swap_halves(vec x)
    float reduce_sum(vec x, int count)
    uint64_t flush_subnormals()
    void restore_float_mode(uint64_t mode)


cdef inline float dot(const float* a, const float* b, Py_ssize_t size) noexcept nogil:
    """Returns the dot product. `size` is 4, 8 or a multiple of LANES, and alone determines the summation order."""
    cdef vec sum0 = load(a, size) * load(b, size), sum1, sum2, sum3
    cdef Py_ssize_t offset
    if size <= LANES:
        return reduce_sum(sum0, size)
    if size == 2 * LANES:
        return reduce_sum(add_product(sum0, a, b, LANES), LANES)
    sum1, offset = load(a + LANES, LANES) * load(b + LANES, LANES), 2 * LANES
    # With only two accumulators, a long row would be bound by the latency of the additions.
    if size >= 8 * LANES:
        sum2 = load(a + 2 * LANES, LANES) * load(b + 2 * LANES, LANES)
        sum3 = load(a + 3 * LANES, LANES) * load(b + 3 * LANES, LANES)
        offset = 4 * LANES
        while offset + 4 * LANES <= size:
            sum0, sum1 = add_product(sum0, a, b, offset), add_product(sum1, a, b, offset + LANES)
            sum2, sum3 = add_product(sum2, a, b, offset + 2 * LANES), add_product(sum3, a, b, offset + 3 * LANES)
            offset += 4 * LANES
        sum0, sum1 = sum0 + sum2, sum1 + sum3
    while offset + 2 * LANES <= size:
        sum0, sum1 = add_product(sum0, a, b, offset), add_product(sum1, a, b, offset + LANES)
        offset += 2 * LANES
    if offset < size:
        sum0 = add_product(sum0, a, b, offset)
    return reduce_sum(sum0 + sum1, LANES)


cdef inline vec add_product(vec sums, const float* a, const float* b, Py_ssize_t offset) noexcept nogil:
    return vmadd(load(a + offset, LANES), load(b + offset, LANES), sums)
