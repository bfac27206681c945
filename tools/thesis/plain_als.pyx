# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O3 -march=native -fopenmp
# distutils: extra_link_args = -fopenmp
"""Implements Algorithms 1 and 2 of Deng et al. on BLAS and LAPACK, with the slow variants of their ablation.

The factor matrices may have any strides, so the factors of one row can be contiguous or not. The caller must limit
BLAS to one thread.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t
from scipy.linalg.cython_blas cimport sgemm, sgemv
from scipy.linalg.cython_lapack cimport sgesv

import numpy as np


cdef extern from * nogil:
    """
    static inline void add_atomically(double *sum, double term) {
    #pragma omp atomic
        *sum += term;
    }
    """
    void add_atomically(double* sum, double term)


def solve_rows(matrix, float[:, :] row_factors, const float[:, :] column_factors, float regularization, int threads):
    """Overwrite `row_factors` with the ALS-WR solution for the CSR `matrix` and the fixed `column_factors`."""
    cdef const int64_t[::1] offsets = matrix.indptr.astype(np.int64)
    cdef const int32_t[::1] columns = matrix.indices
    cdef float[::1] values = matrix.data
    cdef int factor_count = row_factors.shape[1], entry_count, thread, factor, entry
    cdef float[:, :, ::1] designs = np.empty((threads, np.diff(offsets).max(), factor_count), np.float32)
    cdef float[:, :, ::1] systems = np.empty((threads, factor_count + 1, factor_count), np.float32)
    cdef int[:, ::1] pivots = np.empty((threads, factor_count), np.intc)
    cdef Py_ssize_t row
    for row in prange(row_factors.shape[0], nogil=True, schedule="dynamic", chunksize=16, num_threads=threads):
        thread, entry_count = threadid(), offsets[row + 1] - offsets[row]
        for entry in range(entry_count):
            for factor in range(factor_count):
                designs[thread, entry, factor] = column_factors[columns[offsets[row] + entry], factor]
        solve_row(
            &designs[thread, 0, 0], &values[offsets[row]], entry_count, factor_count, regularization,
            &systems[thread, 0, 0], &pivots[thread, 0],
        )
        for factor in range(factor_count):
            row_factors[row, factor] = systems[thread, factor_count, factor]


cdef void solve_row(
    float* design, float* values, int entry_count, int factor_count, float regularization, float* system, int* pivots
) noexcept nogil:
    """Solve one row's normal equations. `system` receives the matrix, followed by the solution."""
    cdef float one = 1, zero = 0
    cdef float* right_hand_side = system + factor_count * factor_count
    cdef int stride = 1, right_hand_side_count = 1, status, factor
    sgemm(
        "N", "T", &factor_count, &factor_count, &entry_count, &one, design, &factor_count, design, &factor_count,
        &zero, system, &factor_count,
    )
    sgemv(
        "N", &factor_count, &entry_count, &one, design, &factor_count, values, &stride, &zero, right_hand_side, &stride
    )
    for factor in range(factor_count):
        system[factor * (factor_count + 1)] += regularization * entry_count
    sgesv(&factor_count, &right_hand_side_count, system, &factor_count, pivots, right_hand_side, &factor_count, &status)


def compute_squared_error(
    matrix, const float[:, :] row_factors, const float[:, :] column_factors, bint use_atomic_sum, int threads
):
    """Return the sum of squared errors on `matrix`, accumulated in one atomic sum or in thread-local sums."""
    cdef const int64_t[::1] offsets = matrix.indptr.astype(np.int64)
    cdef const int32_t[::1] columns = matrix.indices
    cdef const float[::1] values = matrix.data
    cdef double[::1] shared_sum = np.zeros(1)
    cdef double local_sum = 0
    cdef float error
    cdef Py_ssize_t row, position, factor
    for row in prange(row_factors.shape[0], nogil=True, schedule="dynamic", chunksize=16, num_threads=threads):
        for position in range(offsets[row], offsets[row + 1]):
            error = values[position]
            for factor in range(row_factors.shape[1]):
                error = error - row_factors[row, factor] * column_factors[columns[position], factor]
            if use_atomic_sum:
                add_atomically(&shared_sum[0], error * error)
            else:
                local_sum += error * error
    return shared_sum[0] + local_sum
