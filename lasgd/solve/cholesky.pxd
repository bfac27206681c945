# Batched Cholesky solves of LANES systems at once, with one system in each lane of a vector.
#
# A single small factorization is bound by the latency of a square root and a division at every step, and fills few
# lanes. In a batch, the same steps run at the full throughput of the vector units, and no lane affects another.
from lasgd.runtime.native.simd cimport LANES, REGISTERS, load, splat, store, vec, vmadd, vmax, vsqrt, zip_lanes

cdef enum:
    # Matrices are processed in square panels of this side, so they need padding for a partial last panel.
    PANEL_SIZE = 3 + REGISTERS // 32


cdef inline void add_scaled(float* output, float scale, const float* source, Py_ssize_t count) noexcept nogil:
    """Adds `scale` times `source` to `output`. `count` is a multiple of LANES."""
    cdef Py_ssize_t vector, offset
    for vector in range(count // LANES):
        offset = vector * LANES
        store(output + offset, vmadd(splat(scale), load(source + offset, LANES), load(output + offset, LANES)), LANES)


cdef inline void transpose_vectors(vec* vectors) noexcept nogil:
    """Transposes the matrix of LANES `vectors` in place."""
    cdef vec inputs[LANES]
    cdef vec outputs[LANES]
    cdef int stage, index
    for index in range(LANES):
        outputs[index] = vectors[index]
    for stage in range(2 + LANES // 8):
        for index in range(LANES):
            inputs[index] = outputs[index]
        for index in range(LANES // 2):
            outputs[2 * index] = zip_lanes(inputs[index], inputs[index + LANES // 2], False, stage)
            outputs[2 * index + 1] = zip_lanes(inputs[index], inputs[index + LANES // 2], True, stage)
    for index in range(LANES):
        vectors[index] = outputs[index]


cdef inline void compute_panel_products(
    vec* sums, const vec* a, const vec* b, Py_ssize_t pitch, Py_ssize_t depth
) noexcept nogil:
    """Sets `sums` to the dot products of PANEL_SIZE rows of `a` with as many of `b`, over `depth` elements."""
    cdef vec column[PANEL_SIZE]
    cdef vec element
    cdef Py_ssize_t k
    cdef int i, j
    for i in range(PANEL_SIZE * PANEL_SIZE):
        sums[i] = splat(0)
    for k in range(depth):
        for j in range(PANEL_SIZE):
            column[j] = b[j * pitch + k]
        for i in range(PANEL_SIZE):
            element = a[i * pitch + k]
            for j in range(PANEL_SIZE):
                sums[i * PANEL_SIZE + j] = vmadd(element, column[j], sums[i * PANEL_SIZE + j])


cdef inline vec clamp_penalty(vec diagonal, vec penalty) noexcept nogil:
    """Raises a `penalty` that would be lost to rounding in `diagonal`, so that the matrix stays positive definite."""
    return vmax(penalty, diagonal * splat(1e-5))


cdef inline void solve_systems(vec* matrix, Py_ssize_t pitch, Py_ssize_t size) noexcept nogil:
    """Overwrites the right-hand side, which is row `size` of `matrix`, with the solution.

    Only the lower triangle is read. Factorizing the right-hand side as one more row is the forward substitution.
    """
    cdef Py_ssize_t panel_row, panel_column, i, j
    cdef vec* solution = matrix + size * pitch
    cdef vec unknown
    for panel_row in range(size // PANEL_SIZE + 1):
        for panel_column in range(panel_row):
            factorize_panel(matrix, pitch, panel_row * PANEL_SIZE, panel_column * PANEL_SIZE, False)
        factorize_panel(matrix, pitch, panel_row * PANEL_SIZE, panel_row * PANEL_SIZE, True)
    for i in range(size - 1, -1, -1):
        unknown = solution[i] = solution[i] * matrix[i * pitch + i]
        for j in range(i):
            solution[j] = vmadd(-unknown, matrix[i * pitch + j], solution[j])


cdef inline void factorize_panel(
    vec* matrix, Py_ssize_t pitch, Py_ssize_t first_row, Py_ssize_t first_column, bint is_diagonal
) noexcept nogil:
    """Overwrites one panel with that of the Cholesky factor, whose diagonal is stored as reciprocals."""
    cdef vec sums[PANEL_SIZE * PANEL_SIZE]
    cdef vec* panel = matrix + first_row * pitch + first_column
    cdef const vec* pivots = matrix + first_column * pitch + first_column
    cdef vec element
    cdef int i, j, k
    compute_panel_products(sums, matrix + first_row * pitch, matrix + first_column * pitch, pitch, first_column)
    for j in range(PANEL_SIZE):
        for i in range(PANEL_SIZE):
            if is_diagonal and i < j:
                continue
            element = sums[i * PANEL_SIZE + j]
            for k in range(j):
                element = vmadd(sums[i * PANEL_SIZE + k], pivots[j * pitch + k], element)
            element = panel[i * pitch + j] - element
            if is_diagonal and i == j:
                element = splat(1) / vsqrt(vmax(element, panel[i * pitch + j] * splat(1e-6)))
            else:
                element = element * pivots[j * pitch + j]
            panel[i * pitch + j] = sums[i * PANEL_SIZE + j] = element
