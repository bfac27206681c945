"""Packs the candidates' factors into the panels that the search kernel reads."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from lasgd.retrieval.norms cimport compute_norm
from lasgd.retrieval.panel cimport PanelSource, create_panel_source, fill_panel


def compute_norms(const float[:, ::1] factors, const int64_t[::1] rows, double[::1] norms, int threads) -> None:
    cdef Py_ssize_t position
    for position in prange(rows.shape[0], nogil=True, schedule="static", num_threads=threads):
        norms[position] = compute_norm(&factors[rows[position], 0], factors.shape[1])


def fill_panels(
    const float[:, ::1] factors,
    const float[::1] target_norms,
    const int32_t[::1] candidates,
    float[:, :, ::1] panels,
    int threads,
) -> None:
    """`target_norms` may be None."""
    cdef PanelSource source = create_panel_source(factors, target_norms, candidates)
    cdef Py_ssize_t panel, width = panels.shape[2]
    for panel in prange(panels.shape[0], nogil=True, schedule="static", num_threads=threads):
        fill_panel(source, panel * width, width, &panels[panel, 0, 0])
