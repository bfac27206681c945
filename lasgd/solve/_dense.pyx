"""Reductions and transforms of a factor matrix. Sums are over fixed chunks of rows, whatever the thread count."""

from cython.parallel cimport parallel, prange, threadid
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.random cimport draw_uint64
from lasgd.runtime.native.simd cimport LANES, flush_subnormals, load, restore_float_mode, splat, store, vec, vmadd
from lasgd.runtime.native.tiles cimport (
    TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate_products, clear_tile, get_tile_vector_count,
)
from lasgd.runtime.native.uniform cimport fill_uniform_row
from lasgd.solve.eigen cimport Eigenproblem, decompose
from lasgd.solve.gram cimport CHUNK_SIZE, GramOutput, compute_gram_band

import numpy as np


def randomize_rows(float[:, ::1] rows, Py_ssize_t factor_count, float bound, uint64_t key, int threads) -> None:
    """Draws the factors uniformly from `-bound` to `bound`. This is the first touch of their memory."""
    # The minimum and the spacing of each factor. Both are zero in the padding, which therefore stays zero.
    cdef float[:, ::1] ranges = np.zeros((2, rows.shape[1]), np.float32)
    cdef Py_ssize_t row
    ranges[0, :factor_count] = -bound
    ranges[1, :factor_count] = bound / (1 << 23)
    for row in prange(rows.shape[0], nogil=True, schedule="static", num_threads=threads):
        fill_uniform_row(&rows[row, 0], rows.shape[1], &ranges[0, 0], &ranges[1, 0], draw_uint64(key, row))


def sum_grams(const float[:, ::1] rows, Py_ssize_t factor_count, float[:, :, ::1] grams, int threads) -> None:
    """Splits `rows` into `len(grams)` equal chunks, and adds the lower triangle of each one's Gram matrix."""
    cdef Py_ssize_t row_count = rows.shape[0], chunk_count = grams.shape[0], chunk
    for chunk in prange(chunk_count, nogil=True, schedule="dynamic", num_threads=threads):
        accumulate_gram(
            &rows[0, 0], rows.shape[1], row_count * chunk // chunk_count, row_count * (chunk + 1) // chunk_count,
            factor_count, <vec*>&grams[chunk, 0, 0],
        )


cdef void accumulate_gram(
    const float* rows, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t end, Py_ssize_t factor_count, vec* gram
) noexcept nogil:
    cdef GramOutput output = GramOutput(gram, stride // LANES, 1, True)
    cdef uint64_t float_mode = flush_subnormals()
    cdef Py_ssize_t band, chunk_size, offset, band_count = (factor_count + TILE_ROWS - 1) // TILE_ROWS
    cdef Py_ssize_t chunk_floats = CHUNK_SIZE * stride
    while start < end:
        chunk_size = min(end - start, <Py_ssize_t>CHUNK_SIZE)
        for band in range(band_count):
            for offset in range(chunk_floats * band // band_count, chunk_floats * (band + 1) // band_count, 16):
                prefetch(rows + (start + CHUNK_SIZE) * stride + offset)
            compute_gram_band(output, rows + start * stride, stride, chunk_size, band * TILE_ROWS, factor_count)
        start += chunk_size
    restore_float_mode(float_mode)


def decompose_gram(float[:, ::1] gram, double[::1] eigenvalues, float[:, ::1] rotation) -> None:
    """Overwrites `gram`, of which only the lower triangle is read. The eigenvalues are in ascending order."""
    cdef Py_ssize_t size = eigenvalues.shape[0], stride = gram.shape[1], row, column
    cdef float[:, ::1] vectors = np.zeros((size + 1, stride), np.float32)
    cdef double[:, ::1] bands = np.empty((2, size))
    cdef Eigenproblem problem = Eigenproblem(
        size, stride, &gram[0, 0], &vectors[0, 0], &vectors[size, 0], &bands[0, 0], &bands[1, 0]
    )
    cdef double scale = 1e-300
    for row in range(size):
        scale = max(scale, gram[row, row])
    cdef double inverse_scale = 1 / scale
    cdef uint64_t float_mode = flush_subnormals()
    with nogil:
        for row in range(size):
            for column in range(row + 1):
                gram[row, column] = gram[column, row] = gram[row, column] * inverse_scale
        decompose(&problem)
    restore_float_mode(float_mode)
    cdef Py_ssize_t[::1] order = np.asarray(bands)[0].argsort(kind="stable")
    for column in range(size):
        eigenvalues[column] = bands[0, order[column]] * scale
        for row in range(size):
            rotation[row, column] = vectors[order[column], row]


def scale_columns(float[:, ::1] rows, const float[::1] scales, int threads) -> None:
    cdef Py_ssize_t row, column
    cdef uint64_t float_mode
    with nogil, parallel(num_threads=threads):
        float_mode = flush_subnormals()
        for row in prange(rows.shape[0], schedule="static"):
            for column in range(scales.shape[0]):
                rows[row, column] *= scales[column]
        restore_float_mode(float_mode)


def sum_moments(
    const float[:, ::1] rows,
    const float[::1] first_weights,
    const float[::1] second_weights,
    float[:, :, ::1] sums,
    int threads,
) -> None:
    """Splits `rows` into `len(sums)` equal chunks, and adds each one's weighted sums of rows and of their squares."""
    cdef Py_ssize_t row_count = rows.shape[0], chunk_count = sums.shape[0], chunk
    for chunk in prange(chunk_count, nogil=True, schedule="dynamic", num_threads=threads):
        accumulate_moments(
            &rows[0, 0], rows.shape[1], row_count * chunk // chunk_count, row_count * (chunk + 1) // chunk_count,
            &first_weights[0], &second_weights[0], &sums[chunk, 0, 0],
        )


cdef void accumulate_moments(
    const float* rows, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t end, const float* first_weights,
    const float* second_weights, float* sums,
) noexcept nogil:
    cdef uint64_t float_mode = flush_subnormals()
    cdef Py_ssize_t vector, row, band_end
    cdef vec first_moments, second_moments, x
    cdef float* output
    while start < end:
        band_end = min(end, start + 16)
        for vector in range(stride // LANES):
            first_moments = second_moments = splat(0)
            for row in range(start, band_end):
                prefetch(rows + (row + 32) * stride + vector * LANES)
                x = load(rows + row * stride + vector * LANES, LANES)
                first_moments = vmadd(x, splat(first_weights[row]), first_moments)
                second_moments = vmadd(x * x, splat(second_weights[row]), second_moments)
            output = sums + vector * LANES
            store(output, load(output, LANES) + first_moments, LANES)
            store(output + stride, load(output + stride, LANES) + second_moments, LANES)
        start = band_end
    restore_float_mode(float_mode)


def transform_rows(float[:, ::1] rows, const float[:, ::1] matrix, int threads) -> None:
    """Multiplies `rows` in place by `matrix`, which has a row for each factor and the same stride as `rows`."""
    cdef Py_ssize_t row_count = rows.shape[0], stride = rows.shape[1], band
    cdef float[:, ::1] scratch = np.zeros((threads, (TILE_ROWS + 2) * stride), np.float32)
    for band in prange((row_count + TILE_ROWS - 1) // TILE_ROWS, nogil=True, schedule="static", num_threads=threads):
        transform_band(
            &rows[band * TILE_ROWS, 0], min(row_count - band * TILE_ROWS, <Py_ssize_t>TILE_ROWS), stride,
            &matrix[0, 0], matrix.shape[0], &scratch[threadid(), 0],
        )


cdef void transform_band(
    float* rows, Py_ssize_t row_count, Py_ssize_t stride, const float* matrix, Py_ssize_t factor_count, float* scratch
) noexcept nogil:
    cdef Py_ssize_t column = 0, offset
    cdef uint64_t float_mode = flush_subnormals()
    cdef int vector_count
    memcpy(scratch, rows, row_count * stride * sizeof(float))
    for offset in range(0, TILE_ROWS * stride, 16):
        prefetch(rows + 2 * TILE_ROWS * stride + offset)
    while column < stride:
        vector_count = get_tile_vector_count((stride - column) // LANES)
        if vector_count == 1:
            transform_tile(rows + column, row_count, stride, matrix + column, factor_count, scratch, 1)
        elif vector_count == 2:
            transform_tile(rows + column, row_count, stride, matrix + column, factor_count, scratch, 2)
        else:
            transform_tile(rows + column, row_count, stride, matrix + column, factor_count, scratch, 3)
        column += vector_count * LANES
    restore_float_mode(float_mode)


cdef inline void transform_tile(
    float* output, Py_ssize_t row_count, Py_ssize_t stride, const float* matrix, Py_ssize_t factor_count,
    const float* source, int vector_count,
) noexcept nogil:
    cdef vec tile[TILE_SIZE]
    cdef const float* left_rows[TILE_ROWS]
    cdef int row, vector
    clear_tile(tile)
    for row in range(TILE_ROWS):
        left_rows[row] = source + row * stride
    accumulate_products(tile, TILE_ROWS, vector_count, factor_count, left_rows, 1, matrix, stride)
    for row in range(TILE_ROWS):
        if row < row_count:
            for vector in range(vector_count):
                store(output + row * stride + vector * LANES, tile[row * TILE_VECTORS + vector], LANES)
