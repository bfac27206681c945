# Products with GROUP_SIZE consecutive entries of a row, which share the loads of the row and one horizontal reduction.
from lasgd.runtime.native.simd cimport LANES, load, swap_halves, vec, vmadd, zip_lanes
from lasgd.solve.problem cimport Problem, get_fixed_factors

cdef enum:
    GROUP_SIZE = 8 - 4 * (LANES == 4)


cdef inline void gather_group(const Problem* problem, Py_ssize_t position, const float** group) noexcept nogil:
    """Points `group` at each entry's fixed factors. The caller masks out any entries past the end of the row."""
    cdef int member
    for member in range(GROUP_SIZE):
        group[member] = get_fixed_factors(problem, position + member)


cdef inline vec compute_group_products(const float** group, const float* x, Py_ssize_t stride) noexcept nogil:
    """Returns the dot product of `x` with each member of `group`, in the first GROUP_SIZE lanes."""
    cdef vec sums[GROUP_SIZE]
    cdef vec segment = load(x, LANES), lower, upper
    cdef Py_ssize_t vector
    cdef int member, stage, half
    for member in range(GROUP_SIZE):
        sums[member] = segment * load(group[member], LANES)
    for vector in range(1, stride // LANES):
        segment = load(x + vector * LANES, LANES)
        for member in range(GROUP_SIZE):
            sums[member] = vmadd(segment, load(group[member] + vector * LANES, LANES), sums[member])
    for stage in range(2 + GROUP_SIZE // 8):
        half = GROUP_SIZE >> (stage + 1)
        for member in range(half):
            lower = zip_lanes(sums[member], sums[member + half], False, stage)
            upper = zip_lanes(sums[member], sums[member + half], True, stage)
            sums[member] = lower + upper
    return sums[0] if LANES == GROUP_SIZE else sums[0] + swap_halves(sums[0])


cdef inline vec get_group_mask(Py_ssize_t count) noexcept nogil:
    """Returns ones in the first `count` of GROUP_SIZE lanes, and zeros in the rest."""
    cdef const float* mask_table = [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    return load(mask_table + 8 - min(count, <Py_ssize_t>GROUP_SIZE), GROUP_SIZE)
