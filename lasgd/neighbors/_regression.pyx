"""Solves the ridge regressions of many items, LANES at a time."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint64_t

from lasgd.neighbors.pointers cimport get_pointer
from lasgd.runtime.native.simd cimport LANES, flush_subnormals, load, restore_float_mode, store, vec
from lasgd.solve.cholesky cimport PANEL_SIZE, clamp_penalty, solve_systems, transpose_vectors


cdef struct Systems:
    const int64_t* neighbor_offsets
    const int32_t* neighbors
    const float* products
    const float* penalties  # for each column
    const int64_t* triangle_offsets
    const float* triangles  # from system `first`
    Py_ssize_t first
    Py_ssize_t end
    float* weights


def compute_scratch_size(Py_ssize_t max_size) -> int:
    """The number of floats for one thread, which is a multiple of LANES."""
    return (max_size + 2 * PANEL_SIZE) * compute_pitch(max_size) * LANES


def solve_regressions(
    regression, Py_ssize_t first, Py_ssize_t end, const float[::1] triangles, float[::1] weights, float[:, ::1] scratch
) -> None:
    """The systems must be sorted by descending size. `triangles` needs LANES floats of padding."""
    cdef Systems systems = Systems(
        get_pointer[int64_t](regression.neighbors.row_offsets), get_pointer[int32_t](regression.neighbors.columns),
        get_pointer[float](regression.products), get_pointer[float](regression.penalties),
        get_pointer[int64_t](regression.triangle_offsets), &triangles[0], first, end, &weights[0],
    )
    cdef Py_ssize_t group
    cdef int threads = scratch.shape[0]
    for group in prange((end - first + LANES - 1) // LANES, nogil=True, schedule="dynamic", num_threads=threads):
        solve_group(systems, first + group * LANES, <vec*>&scratch[threadid(), 0])


cdef inline Py_ssize_t compute_pitch(Py_ssize_t size) noexcept nogil:
    # An odd pitch spreads the rows over the cache sets.
    return size + LANES + PANEL_SIZE | 1


cdef void solve_group(Systems systems, Py_ssize_t first, vec* matrix) noexcept nogil:
    """A smaller system is padded with unknowns that are independent of the others, and solve to 0."""
    cdef int64_t offsets[LANES]
    cdef Py_ssize_t sizes[LANES]
    cdef const float* triangles[LANES]
    cdef const float* rows[LANES]
    cdef float penalties[LANES]
    cdef float lanes[LANES]
    cdef float zeros[LANES]
    cdef vec block[LANES]
    cdef Py_ssize_t lane, system, row, chunk
    cdef uint64_t float_mode = flush_subnormals()
    for lane in range(LANES):
        # The lanes past the end repeat the last system.
        system = min(first + lane, systems.end - 1)
        offsets[lane], zeros[lane] = systems.neighbor_offsets[system], 0
        sizes[lane] = systems.neighbor_offsets[system + 1] - offsets[lane]
        triangles[lane] = systems.triangles + systems.triangle_offsets[system] - systems.triangle_offsets[systems.first]
    cdef Py_ssize_t size = sizes[0], pitch = compute_pitch(size)
    for row in range(size):
        for lane in range(LANES):
            rows[lane], penalties[lane], lanes[lane] = NULL, 1, 0
            if row < sizes[lane]:
                rows[lane], lanes[lane] = triangles[lane] + row * (row + 1) // 2, systems.products[offsets[lane] + row]
                penalties[lane] = systems.penalties[systems.neighbors[offsets[lane] + row]]
        for chunk in range(row // LANES + 1):
            for lane in range(LANES):
                block[lane] = load(rows[lane] + chunk * LANES if rows[lane] else &zeros[0], LANES)
            transpose_vectors(block)
            for lane in range(LANES):
                matrix[row * pitch + chunk * LANES + lane] = block[lane]
        matrix[row * pitch + row] += clamp_penalty(matrix[row * pitch + row], load(penalties, LANES))
        matrix[size * pitch + row] = load(lanes, LANES)
    solve_systems(matrix, pitch, size)
    for row in range(size):
        store(lanes, matrix[size * pitch + row], LANES)
        for lane in range(LANES):
            if row < sizes[lane]:
                systems.weights[offsets[lane] + row] = lanes[lane]
    restore_float_mode(float_mode)
