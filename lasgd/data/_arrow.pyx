"""Converts between Python strings and the buffers of an Arrow text array."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np


def encode_strings(list strings not None) -> tuple:
    """Returns the int64 offsets and the concatenated UTF-8 bytes of `strings`."""
    cdef Py_ssize_t count = len(strings), index, length
    cdef int64_t[::1] offsets = np.empty(count + 1, np.int64)
    cdef const char* encoded
    offsets[0] = 0
    for index in range(count):
        PyUnicode_AsUTF8AndSize(strings[index], &length)
        offsets[index + 1] = offsets[index] + length
    cdef uint8_t[::1] text = np.empty(offsets[count], np.uint8)
    for index in range(count):
        encoded = PyUnicode_AsUTF8AndSize(strings[index], &length)
        if length:
            memcpy(&text[offsets[index]], encoded, length)
    return offsets.base, text.base


def decode_strings(const int64_t[::1] offsets, const uint8_t[::1] text, const int32_t[::1] indices) -> object:
    """Returns an object array of the entries at `indices`, with None for a negative index."""
    cdef object[::1] strings = np.empty(indices.shape[0], object)
    cdef Py_ssize_t position, index
    for position in range(indices.shape[0]):
        index = indices[position]
        if index >= 0:
            strings[position] = PyUnicode_DecodeUTF8(
                <const char*>&text[0] + offsets[index], offsets[index + 1] - offsets[index], NULL
            )
    return strings.base
