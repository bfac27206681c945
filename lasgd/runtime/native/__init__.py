"""Inline Cython and C code that several kernels share."""
