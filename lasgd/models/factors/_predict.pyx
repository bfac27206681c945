"""Predicts the ratings of (row, column) pairs, and sums the errors."""

from cython.parallel cimport prange
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.simd cimport LANES, load, load_partial, reduce_sum, vec, vmadd

cdef enum:
    PREFETCH_DISTANCE = 16


cdef struct Embedding:
    const float* factors
    const float* biases


cdef struct Model:
    Embedding rows, columns
    Py_ssize_t factor_count
    float mean, cold_mean, scale, minimum, maximum


cdef struct TestSet:
    # Compressed sparse rows.
    const int64_t* offsets
    const int32_t* columns
    const float* values
    # The model's index of each row and of each column.
    const int32_t* model_rows
    const int32_t* model_columns
    Py_ssize_t row_count, entry_count


cdef Model create_view(object predictor):
    """The result is valid while `predictor`, a `predictor.Predictor`, is alive."""
    cdef const float[:, ::1] row_factors = predictor.row_factors, column_factors = predictor.column_factors
    cdef const float[::1] row_biases = predictor.row_biases, column_biases = predictor.column_biases
    mean, cold_mean, minimum, maximum = predictor.calibration
    return Model(
        Embedding(&row_factors[0, 0], &row_biases[0]), Embedding(&column_factors[0, 0], &column_biases[0]),
        row_factors.shape[1], mean, cold_mean, predictor.scale, minimum, maximum,
    )


def predict(
    predictor: object, const int32_t[::1] rows, const int32_t[::1] columns, float[::1] predictions, int threads
) -> None:
    """An index of -1 is an unknown id."""
    cdef Model model = create_view(predictor)
    cdef Py_ssize_t size = predictions.shape[0], chunk
    for chunk in prange(threads if size else 0, nogil=True, schedule="static", num_threads=threads):
        predict_range(
            model, &rows[0], &columns[0], &predictions[0], size * chunk // threads, size * (chunk + 1) // threads
        )


cdef void predict_range(
    Model model, const int32_t* rows, const int32_t* columns, float* predictions, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t pair
    for pair in range(start, end):
        if pair + PREFETCH_DISTANCE < end:
            prefetch_row(model.rows, rows[pair + PREFETCH_DISTANCE], model.factor_count)
            prefetch_row(model.columns, columns[pair + PREFETCH_DISTANCE], model.factor_count)
        predictions[pair] = predict_pair(model, rows[pair], columns[pair])


def sum_errors(
    predictor: object,
    ratings: object,
    const int32_t[::1] model_rows,
    const int32_t[::1] model_columns,
    double[:, ::1] sums,
    int threads,
) -> tuple:
    """Returns the squared error, the absolute error and the count of pairs with an unknown id.

    `sums` is scratch memory for those three, with a row for each chunk.
    """
    cdef const int64_t[::1] offsets = ratings._pattern.row_offsets
    cdef const int32_t[::1] columns = ratings._pattern.columns
    cdef const float[::1] values = ratings.values
    cdef Model model = create_view(predictor)
    cdef Py_ssize_t size = values.shape[0], chunk_count = sums.shape[0], chunk, column
    cdef TestSet test = TestSet(
        &offsets[0], &columns[0], &values[0], &model_rows[0], &model_columns[0], model_rows.shape[0], size
    )
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=threads):
        sum_range(model, test, size * chunk // chunk_count, size * (chunk + 1) // chunk_count, &sums[chunk, 0])
    for chunk in range(1, chunk_count):
        for column in range(3):
            sums[0, column] += sums[chunk, column]
    return sums[0, 0], sums[0, 1], sums[0, 2]


cdef void sum_range(Model model, TestSet test, Py_ssize_t start, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Py_ssize_t row = find_row(test, start), position, upcoming, unknown_count = 0
    cdef double squared_sum = 0, absolute_sum = 0, error
    cdef int32_t model_row, model_column
    while start < end:
        model_row = test.model_rows[row]
        prefetch_row(model.rows, test.model_rows[min(row + 8, test.row_count - 1)], model.factor_count)
        for position in range(start, min(test.offsets[row + 1], end)):
            prefetch(test.model_columns + test.columns[min(position + 2 * PREFETCH_DISTANCE, test.entry_count - 1)])
            upcoming = min(position + PREFETCH_DISTANCE, test.entry_count - 1)
            prefetch_row(model.columns, test.model_columns[test.columns[upcoming]], model.factor_count)
            model_column = test.model_columns[test.columns[position]]
            error = <double>predict_pair(model, model_row, model_column) - test.values[position]
            squared_sum, absolute_sum = squared_sum + error * error, absolute_sum + fabs(error)
            unknown_count += (model_row | model_column) < 0
        start, row = test.offsets[row + 1], row + 1
    sums[0], sums[1], sums[2] = squared_sum, absolute_sum, unknown_count


cdef inline Py_ssize_t find_row(TestSet test, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t low = 0, high = test.row_count, middle
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if test.offsets[middle] <= position else (low, middle)
    return low


cdef inline void prefetch_row(Embedding embedding, Py_ssize_t index, Py_ssize_t factor_count) noexcept nogil:
    cdef Py_ssize_t offset
    prefetch(embedding.biases + index)
    prefetch(embedding.factors + index * factor_count)
    for offset in range(15, min(factor_count + 15, 256) if factor_count > 8 else 0, 16):
        prefetch(embedding.factors + index * factor_count + min(offset, factor_count - 1))


cdef inline float predict_pair(Model model, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t factor_count = model.factor_count
    cdef float score, prediction
    if (row | column) >= 0:
        score = model.rows.biases[row] + model.columns.biases[column] + compute_dot(
            model.rows.factors + row * factor_count, model.columns.factors + column * factor_count, factor_count
        )
        prediction = model.mean + model.scale * score
    else:
        score = (model.rows.biases[row] if row >= 0 else 0) + (model.columns.biases[column] if column >= 0 else 0)
        prediction = model.cold_mean + model.scale * score
    prediction = prediction if prediction > model.minimum else model.minimum
    return prediction if prediction < model.maximum else model.maximum


cdef inline float compute_dot(const float* p, const float* q, size_t size) noexcept nogil:
    """For rows without padding, so it reads nothing beyond `size`."""
    cdef size_t tail = (size - 1) // LANES * LANES, vector
    if size == 8 <= LANES:
        return reduce_sum(load(p, 8) * load(q, 8), 8)
    cdef vec sums = load_partial(p + tail, size - tail) * load_partial(q + tail, size - tail)
    for vector in range(tail // LANES):
        sums = vmadd(load(p + vector * LANES, LANES), load(q + vector * LANES, LANES), sums)
    return reduce_sum(sums, LANES)
