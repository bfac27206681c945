# The eigendecomposition of a small Gram matrix in float32: Householder tridiagonalization, then the implicit QL method
# (Golub and Van Loan, Matrix Computations, section 8.3). Its cost falls with the matrix's numerical rank.
from libc.math cimport copysign, fabs, sqrt

from lasgd.runtime.native.simd cimport LANES, dot, load, splat, store, vec, vmadd
from lasgd.solve.cholesky cimport add_scaled

cdef enum:
    # The method needs about two iterations for each eigenvalue.
    MAX_ITERATIONS = 64


cdef struct Eigenproblem:
    Py_ssize_t size
    Py_ssize_t stride
    float* matrix  # symmetric, padded with zeros, and scaled to a maximum of 1; each row becomes a reflector
    float* vectors  # initially zero, and finally an eigenvector in each row
    float* temporary  # `stride` floats
    double* diagonal  # finally the eigenvalues
    double* off_diagonal


cdef inline bint is_negligible(double element) noexcept nogil:
    """Whether `element` is below the rounding error of the matrix, or is NaN."""
    return not fabs(element) > 1e-7


cdef inline void decompose(const Eigenproblem* problem) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(problem.size):
        reflect_row(problem, index)
    for index in range(problem.size - 1, -1, -1):
        accumulate_reflection(problem, index)
    for index in range(problem.size):
        isolate_eigenvalue(problem, index)


cdef inline void reflect_row(const Eigenproblem* problem, Py_ssize_t index) noexcept nogil:
    """Makes one more row tridiagonal by the reflection I - v v', and stores v in that row. Skips a negligible row."""
    cdef Py_ssize_t stride = problem.stride, start = index // LANES * LANES, count = stride - start, row
    cdef float* reflector = problem.matrix + index * stride
    cdef float* product = problem.temporary
    cdef float* target
    problem.diagonal[index] = reflector[index]
    for row in range(index + 1):
        reflector[row] = 0
    cdef double norm = sqrt(dot(reflector + start, reflector + start, count))
    if is_negligible(norm):
        problem.off_diagonal[index] = 0
        return
    norm = copysign(norm, reflector[index + 1])
    problem.off_diagonal[index] = -norm
    reflector[index + 1] += norm
    cdef float scale = 1 / sqrt(norm * reflector[index + 1])
    for row in range(start, stride):
        reflector[row] *= scale
        product[row] = 0
    for row in range(index + 1, problem.size):
        product[row] = dot(problem.matrix + row * stride + start, reflector + start, count)
    add_scaled(product + start, -dot(product + start, reflector + start, count) / 2, reflector + start, count)
    for row in range(index + 1, problem.size):
        target = problem.matrix + row * stride + start
        add_scaled(target, -reflector[row], product + start, count)
        add_scaled(target, -product[row], reflector + start, count)


cdef inline void accumulate_reflection(const Eigenproblem* problem, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t stride = problem.stride, start = index // LANES * LANES, count = stride - start, row
    cdef const float* reflector = problem.matrix + index * stride + start
    cdef float* target
    problem.vectors[index * stride + index] = 1
    for row in range(index + 1, problem.size if problem.off_diagonal[index] else 0):
        target = problem.vectors + row * stride + start
        add_scaled(target, -dot(target, reflector, count), reflector, count)


cdef inline void isolate_eigenvalue(const Eigenproblem* problem, Py_ssize_t first) noexcept nogil:
    """Runs QL iterations with Wilkinson's shift until the off-diagonal element `first` is negligible."""
    cdef double* diagonal = problem.diagonal
    cdef double* off_diagonal = problem.off_diagonal
    cdef double sine, cosine, correction, pivot, bulge, element, radius
    cdef Py_ssize_t last, index
    cdef int _iteration
    for _iteration in range(MAX_ITERATIONS):
        last = first
        while not is_negligible(off_diagonal[last]):
            last += 1
        if last == first:
            return
        pivot = (diagonal[first + 1] - diagonal[first]) / (2 * off_diagonal[first])
        pivot += copysign(sqrt(pivot * pivot + 1), pivot)
        pivot = diagonal[last] - diagonal[first] + off_diagonal[first] / pivot
        sine, cosine, correction = 1, 1, 0
        for index in range(last - 1, first - 1, -1):
            bulge, element = sine * off_diagonal[index], cosine * off_diagonal[index]
            radius = off_diagonal[index + 1] = sqrt(bulge * bulge + pivot * pivot)
            sine, cosine = (bulge / radius, pivot / radius) if radius else (0.0, 1.0)
            pivot = diagonal[index + 1] - correction
            radius = (diagonal[index] - pivot) * sine + 2 * cosine * element
            correction = sine * radius
            diagonal[index + 1] = pivot + correction
            pivot = cosine * radius - element
            rotate_rows(problem.vectors + index * problem.stride, problem.stride, splat(sine), splat(cosine))
        diagonal[first] -= correction
        off_diagonal[first], off_diagonal[last] = pivot, 0


cdef inline void rotate_rows(float* row, Py_ssize_t stride, vec sine, vec cosine) noexcept nogil:
    """Applies a Givens rotation to `row` and the next row."""
    cdef Py_ssize_t vector
    cdef vec upper, lower
    for vector in range(stride // LANES):
        upper, lower = load(row + vector * LANES, LANES), load(row + stride + vector * LANES, LANES)
        store(row + vector * LANES, vmadd(cosine, upper, -sine * lower), LANES)
        store(row + stride + vector * LANES, vmadd(sine, upper, cosine * lower), LANES)
