# A panel is a transposed group of candidates, indexed by factor and then by candidate.
from libc.stdint cimport int32_t

from lasgd.retrieval.norms cimport compute_norm
from lasgd.runtime.native.intrinsics cimport prefetch


cdef struct PanelSource:
    const float* factors
    const float* target_norms  # or NULL
    const int32_t* candidates
    Py_ssize_t factor_count
    Py_ssize_t candidate_count


cdef inline PanelSource create_panel_source(
    const float[:, ::1] factors, const float[::1] target_norms, const int32_t[::1] candidates
):
    """The arrays must outlive the result. `target_norms` may be None."""
    cdef PanelSource source = PanelSource(&factors[0, 0], NULL, &candidates[0], factors.shape[1], candidates.shape[0])
    if target_norms is not None:
        source.target_norms = &target_norms[0]
    return source


cdef inline void fill_panel(PanelSource source, Py_ssize_t first, Py_ssize_t width, float* panel) noexcept nogil:
    """Packs `width` candidates from position `first`, each rescaled to any target norm unless it is zero."""
    cdef Py_ssize_t lane, factor, candidate, factor_count = source.factor_count
    cdef const float* row
    cdef double norm, scale
    for lane in range(width):
        row = source.factors + source.candidates[min(first + lane + 8, source.candidate_count - 1)] * factor_count
        for factor in range(0, min(factor_count, 256), 16):
            prefetch(row + factor)
        candidate = source.candidates[first + lane]
        row = source.factors + candidate * factor_count
        if source.target_norms:
            norm = compute_norm(row, factor_count)
            scale = source.target_norms[candidate] / norm if norm > 0 else 0
            for factor in range(factor_count):
                panel[factor * width + lane] = row[factor] * scale
        else:
            for factor in range(factor_count):
                panel[factor * width + lane] = row[factor]
