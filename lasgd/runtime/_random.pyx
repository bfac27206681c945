"""Draws random permutations that do not depend on the NumPy version."""

from libc.stdint cimport int32_t, uint64_t

from lasgd.runtime.native.random cimport draw_bounded


def shuffle(int32_t[::1] values, uint64_t key) -> None:
    """Shuffles `values` in place with the Fisher-Yates algorithm, using the random stream `key`."""
    cdef Py_ssize_t index, swap_index
    with nogil:
        for index in range(1, values.shape[0]):
            swap_index = draw_bounded(key, index, index + 1)
            values[index], values[swap_index] = values[swap_index], values[index]
