# The Euclidean norm of a row in double precision, because squares can overflow or underflow float32.
from libc.math cimport sqrt


cdef inline double compute_norm(const float* x, Py_ssize_t size) noexcept nogil:
    cdef double squares[4]
    cdef Py_ssize_t group, index
    for index in range(4):
        squares[index] = 0
    for group in range(size // 4):
        for index in range(4):
            squares[index] += <double>x[4 * group + index] * x[4 * group + index]
    for index in range(size // 4 * 4, size):
        squares[0] += <double>x[index] * x[index]
    return sqrt((squares[0] + squares[1]) + (squares[2] + squares[3]))
