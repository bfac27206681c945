# The register-blocked step of a matrix product, for Gram matrices, changes of basis and top-N scores.
from lasgd.runtime.native.simd cimport LANES, REGISTERS, load, splat, vec, vmadd

cdef enum:
    # The accumulators, one row of vectors and one broadcast scalar fill the registers.
    TILE_ROWS = REGISTERS // 4
    TILE_VECTORS = 3
    TILE_SIZE = TILE_ROWS * TILE_VECTORS


cdef inline void clear_tile(vec* tile) noexcept nogil:
    cdef int row, vector
    for row in range(TILE_ROWS):
        for vector in range(TILE_VECTORS):
            tile[row * TILE_VECTORS + vector] = splat(0)


cdef inline void accumulate_products(
    vec* tile, int row_count, int vector_count, Py_ssize_t depth,
    const float** left_rows, Py_ssize_t left_stride, const float* right, Py_ssize_t right_stride,
) noexcept nogil:
    """Adds `left_rows[row][k * left_stride]` times row `k` of `right` to each row of `tile`, for k = 0 .. `depth` - 1.

    `row_count` and `vector_count` must be constants, so that the tile stays in registers.
    """
    cdef vec right_row[TILE_VECTORS]
    cdef vec left_element
    cdef Py_ssize_t k
    cdef int row, vector
    for k in range(depth):
        for vector in range(vector_count):
            right_row[vector] = load(right + k * right_stride + vector * LANES, LANES)
        for row in range(row_count):
            left_element = splat(left_rows[row][k * left_stride])
            for vector in range(vector_count):
                tile[row * TILE_VECTORS + vector] = vmadd(
                    left_element, right_row[vector], tile[row * TILE_VECTORS + vector]
                )


cdef inline int get_tile_vector_count(Py_ssize_t remaining_vectors) noexcept nogil:
    # A tile that is one vector wide loads a scalar for every product, so 4 vectors are split 2 + 2, not 3 + 1.
    return 2 if remaining_vectors == 4 else min(remaining_vectors, <Py_ssize_t>TILE_VECTORS)
