"""Scans, looks up and parses columns of integer keys and of text ids."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from lasgd.runtime.native.digits cimport parse_integer
from lasgd.data.ids.keys cimport key_t
from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

cdef enum:
    PREFETCH_DISTANCE = 64
    FILTER_SIZE = 1 << 14


def mark_present(const key_t[::1] keys, int64_t minimum, uint8_t[::1] is_present, int threads) -> None:
    cdef Py_ssize_t position
    for position in prange(keys.shape[0], nogil=True, schedule="static", num_threads=threads):
        prefetch(&is_present[keys[min(position + PREFETCH_DISTANCE, keys.shape[0] - 1)] - minimum])
        # Writing each flag only once avoids cache-line contention between the threads.
        if not is_present[keys[position] - minimum]:
            is_present[keys[position] - minimum] = 1


def look_up_keys(const key_t[::1] keys, int64_t minimum, const int32_t[::1] table, int threads) -> object:
    """Returns the entry of each key in the table, or -1 for a key outside it."""
    cdef int32_t[::1] indices = np.empty(keys.shape[0], np.int32)
    cdef Py_ssize_t position
    cdef int64_t maximum = minimum + (table.shape[0] - 1)
    for position in prange(keys.shape[0], nogil=True, schedule="static", num_threads=threads):
        if minimum <= keys[position] <= maximum:
            indices[position] = table[keys[position] - minimum]
        else:
            indices[position] = -1
    return indices.base


def parse_canonical_integers(
    const int64_t[::1] offsets, const uint8_t[::1] text, key_t[::1] numbers, uint8_t[::1] is_canonical
) -> None:
    """Parses each entry that is a canonical integer within the range of `key_t`, and marks it in `is_canonical`."""
    cdef Py_ssize_t entry
    with nogil:
        for entry in range(numbers.shape[0]):
            is_canonical[entry] = parse_integer(&text[0], offsets[entry], offsets[entry + 1], &numbers[entry])


def contains_byte(const uint8_t[::1] text, uint8_t byte) -> bool:
    cdef bint is_found = False
    if text.shape[0]:
        with nogil:
            is_found = memchr(&text[0], byte, text.shape[0]) != NULL
    return is_found


def has_matching_entry(const int64_t[::1] offsets, const uint8_t[::1] text, frozenset entries, tuple prefixes) -> bool:
    # These rule out almost every entry: the bytes that start a prefix, and a filter on the ends and lengths of entries.
    cdef uint8_t starts_prefix[256]
    cdef uint8_t may_be_entry[FILTER_SIZE]
    cdef Py_ssize_t index, start, length
    cdef bytes entry
    memset(starts_prefix, 0, sizeof(starts_prefix))
    memset(may_be_entry, 0, sizeof(may_be_entry))
    for entry in prefixes:
        starts_prefix[entry[0]] = True
    for entry in entries:
        if entry:
            may_be_entry[compute_filter_index(entry, len(entry))] = True
    for index in range(offsets.shape[0] - 1):
        start, length = offsets[index], offsets[index + 1] - offsets[index]
        if length == 0 or starts_prefix[text[start]] or may_be_entry[compute_filter_index(&text[start], length)]:
            entry = (<const char*>&text[start])[:length] if length else b""
            if entry in entries or entry.startswith(prefixes):
                return True
    return False


cdef inline Py_ssize_t compute_filter_index(const uint8_t* entry, Py_ssize_t length) noexcept:
    return ((entry[0] + 31 * length) << 7 ^ entry[length - 1]) & FILTER_SIZE - 1


def compute_sort_keys(
    const int64_t[::1] offsets, const uint8_t[::1] text, int index_bits, uint64_t[::1] sort_keys
) -> None:
    """Packs each entry's index, and above it as many of the bytes after the prefix common to all as fit.

    A byte is a digit in a base that covers only the bytes in use, and the digit 0 marks the end of the entry.
    """
    cdef Py_ssize_t entry, position, prefix_length = offsets[1] - offsets[0], digit_count = 1
    cdef uint64_t word, base = 1, capacity
    cdef uint64_t[256] digits = [0] * 256
    with nogil:
        for entry in range(1, sort_keys.shape[0]):
            for position in range(prefix_length):
                if position == offsets[entry + 1] - offsets[entry] or (
                    text[offsets[entry] + position] != text[offsets[0] + position]
                ):
                    prefix_length = position
                    break
        for position in range(offsets[0], offsets[sort_keys.shape[0]]):
            digits[text[position]] = 1
        for position in range(256):
            if digits[position]:
                digits[position], base = base, base + 1
        capacity = (~0ULL >> index_bits) // base
        while capacity >= base > 1:
            capacity, digit_count = capacity // base, digit_count + 1
        for entry in range(sort_keys.shape[0]):
            word = 0
            for position in range(offsets[entry] + prefix_length, offsets[entry] + prefix_length + digit_count):
                word = word * base + (digits[text[position]] if position < offsets[entry + 1] else 0)
            sort_keys[entry] = word << index_bits | entry


def gather_text(const int64_t[::1] offsets, const uint8_t[::1] text, const int64_t[::1] order, int threads) -> tuple:
    """Returns the offsets and the bytes of the entries at the valid indices `order`."""
    cdef Py_ssize_t count = order.shape[0], entry, length
    cdef int64_t[::1] starts = np.empty(count, np.int64), new_offsets = np.zeros(count + 1, np.int64)
    for entry in prange(count, nogil=True, schedule="static", num_threads=threads):
        prefetch(&offsets[order[min(entry + 32, count - 1)]])
        starts[entry] = offsets[order[entry]]
        new_offsets[entry + 1] = offsets[order[entry] + 1] - starts[entry]
    for entry in range(count):
        new_offsets[entry + 1] += new_offsets[entry]
    cdef uint8_t[::1] new_text = np.empty(new_offsets[count], np.uint8)
    for entry in prange(count, nogil=True, schedule="static", num_threads=threads):
        length = new_offsets[entry + 1] - new_offsets[entry]
        if length:
            prefetch(&text[0] + starts[min(entry + 32, count - 1)])
            memcpy(&new_text[new_offsets[entry]], &text[starts[entry]], length)
    return new_offsets.base, new_text.base


def locate_text(
    const int64_t[::1] offsets,
    const uint8_t[::1] text,
    const int64_t[::1] query_offsets,
    const uint8_t[::1] query_text,
    int64_t[::1] positions,
    uint8_t[::1] is_present,
) -> None:
    """Finds the insertion position of each query among the sorted entries, and whether it is present."""
    cdef Py_ssize_t entry, low, high, middle, length, query_length, comparison
    with nogil:
        for entry in range(positions.shape[0]):
            low, high, is_present[entry] = 0, offsets.shape[0] - 1, False
            query_length = query_offsets[entry + 1] - query_offsets[entry]
            while low < high:
                middle = (low + high) // 2
                length, comparison = offsets[middle + 1] - offsets[middle], 0
                if length and query_length:
                    comparison = memcmp(
                        &text[offsets[middle]], &query_text[query_offsets[entry]], min(length, query_length)
                    )
                comparison = comparison or length - query_length
                is_present[entry] |= comparison == 0
                low, high = (middle + 1, high) if comparison < 0 else (low, middle)
            positions[entry] = low
