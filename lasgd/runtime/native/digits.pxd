# Parses decimal digits eight at a time, as one little-endian word, since a loop over digits would be mispredicted.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from lasgd.runtime.native.intrinsics cimport count_trailing_zeros

ctypedef fused integer_t:
    int32_t
    int64_t


cdef inline bint parse_integer(const uint8_t* text, Py_ssize_t start, Py_ssize_t end, integer_t* number) noexcept nogil:
    """Parses `text[start:end]` into `number`. Returns whether it is the canonical form of an integer of this type."""
    cdef bint is_valid = True
    # Most ids are short and positive, and need none of the checks below.
    if 0 < end - start <= 8 <= end and text[start] > c"0":
        number[0] = parse_trailing_digits(text, end, end - start, &is_valid)
        return is_valid
    cdef bint is_negative = end > start and text[start] == c"-"
    cdef Py_ssize_t digit_count = end - start - is_negative
    cdef uint64_t magnitude
    if not 0 < digit_count < 20:
        return False
    is_valid = (text[end - digit_count] != c"0") | (end - start == 1)
    magnitude = parse_trailing_digits(text, end, digit_count, &is_valid)
    if digit_count > 8:
        magnitude += parse_trailing_digits(text, end - 8, digit_count - 8, &is_valid) * 100_000_000ULL
    if digit_count > 16:
        magnitude += parse_trailing_digits(text, end - 16, digit_count - 16, &is_valid) * 10_000_000_000_000_000ULL
    number[0] = -magnitude if is_negative else magnitude
    return is_valid and magnitude - is_negative < <uint64_t>1 << (8 * sizeof(integer_t) - 1)


cdef inline uint64_t parse_trailing_digits(
    const uint8_t* text, Py_ssize_t end, Py_ssize_t count, bint* is_valid
) noexcept nogil:
    """Returns the value of the last min(`count`, 8) digits before `end`, where `count` is at least 1.

    Clears `is_valid` if one of those bytes is not a digit.
    """
    cdef uint64_t word = 0
    if end >= 8:
        memcpy(&word, text + end - 8, 8)
    else:
        memcpy(<uint8_t*>&word + 8 - end, text, end)
    word = (word ^ 0x3030303030303030ULL) & (~0ULL << 8 * (8 - min(count, 8)))
    is_valid[0] &= mask_non_digits(word) == 0
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFFULL


cdef inline Py_ssize_t find_digits_end(const uint8_t* text, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    """Returns the index of the first byte at or after `start` that is not a digit, or `size`."""
    cdef uint64_t word
    while start + 8 <= size:
        memcpy(&word, text + start, 8)
        word = mask_non_digits(word ^ 0x3030303030303030ULL)
        if word:
            return start + (count_trailing_zeros(word) >> 3)
        start += 8
    while start < size and c"0" <= text[start] <= c"9":
        start += 1
    return start


cdef inline uint64_t mask_non_digits(uint64_t word) noexcept nogil:
    """Returns a mask whose least significant set bit is in the first byte of `word` that is greater than 9."""
    return (word | (word + 0x7676767676767676ULL)) & 0x8080808080808080ULL
