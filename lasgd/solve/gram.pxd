# The lower triangle of the Gram matrix of a chunk of rows that fits in the L1 cache.
from lasgd.runtime.native.simd cimport LANES, vec
from lasgd.runtime.native.tiles cimport (
    TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate_products, clear_tile, get_tile_vector_count,
)

cdef enum:
    CHUNK_SIZE = 64


cdef struct GramOutput:
    # Vector `v` of row `i` is at `base + i * pitch + v * vector_stride`.
    vec* base
    Py_ssize_t pitch
    Py_ssize_t vector_stride
    bint accumulate  # whether to add to the output instead of overwriting it


cdef inline void compute_gram_band(
    GramOutput output, const float* chunk, Py_ssize_t width, Py_ssize_t chunk_size, Py_ssize_t first_row,
    Py_ssize_t gram_size,
) noexcept nogil:
    """Computes the band of TILE_ROWS rows from `first_row`. It may also write the band's rows beyond `gram_size`."""
    if gram_size - first_row <= 2:
        compute_gram_rows(output, chunk, width, chunk_size, first_row, 2, gram_size)
    elif gram_size - first_row <= TILE_ROWS - 2:
        compute_gram_rows(output, chunk, width, chunk_size, first_row, TILE_ROWS - 2, gram_size)
    else:
        compute_gram_rows(output, chunk, width, chunk_size, first_row, TILE_ROWS, gram_size)


cdef inline void compute_gram_rows(
    GramOutput output, const float* chunk, Py_ssize_t width, Py_ssize_t chunk_size, Py_ssize_t first_row,
    int row_count, Py_ssize_t gram_size,
) noexcept nogil:
    cdef Py_ssize_t first_vector = 0, end_vector = (min(first_row + row_count, gram_size) + LANES - 1) // LANES
    cdef int vector_count
    while first_vector < end_vector:
        vector_count = get_tile_vector_count(end_vector - first_vector)
        if vector_count == 1:
            compute_gram_tile(output, chunk, width, chunk_size, first_row, row_count, first_vector, 1)
        elif vector_count == 2:
            compute_gram_tile(output, chunk, width, chunk_size, first_row, row_count, first_vector, 2)
        else:
            compute_gram_tile(output, chunk, width, chunk_size, first_row, row_count, first_vector, 3)
        first_vector += vector_count


cdef inline void compute_gram_tile(
    GramOutput output, const float* chunk, Py_ssize_t width, Py_ssize_t chunk_size, Py_ssize_t first_row,
    int row_count, Py_ssize_t first_vector, int vector_count,
) noexcept nogil:
    cdef vec tile[TILE_SIZE]
    cdef vec* origin = output.base + first_row * output.pitch + first_vector * output.vector_stride
    cdef const float* left_rows[TILE_ROWS]
    cdef int row, vector
    # Summing each chunk from zero keeps the rounding error of a long row small.
    clear_tile(tile)
    for row in range(row_count):
        left_rows[row] = chunk + first_row + row
    accumulate_products(
        tile, row_count, vector_count, chunk_size, left_rows, width, chunk + first_vector * LANES, width
    )
    if output.accumulate:
        for row in range(row_count):
            for vector in range(vector_count):
                tile[row * TILE_VECTORS + vector] += origin[row * output.pitch + vector * output.vector_stride]
    for row in range(row_count):
        for vector in range(vector_count):
            origin[row * output.pitch + vector * output.vector_stride] = tile[row * TILE_VECTORS + vector]
