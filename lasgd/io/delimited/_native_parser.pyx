"""Splits regular rows into fields 64 bytes at a time, and converts the fields one column at a time.

The search for delimiters follows Langdale and Lemire, "Parsing Gigabytes of JSON per Second" (2019), section 3.1.
In each mask, bit `i` describes byte `i` of a block.
"""

cimport cython
from cython.parallel cimport prange
from libc.math cimport NAN
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from lasgd.runtime.native.digits cimport find_digits_end, integer_t, parse_integer, parse_trailing_digits
from lasgd.runtime.native.intrinsics cimport count_set_bits, count_trailing_zeros
from lasgd.runtime.native.simd cimport match_bytes

import numpy as np

cdef enum:
    BLOCK_BYTES = 64
    MAX_SEPARATOR_BYTES = 8
    CACHE_BITS = 10

cdef double[9] POWERS_OF_TEN = [1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8]
cdef int[13] MONTH_OFFSETS = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]


# The masks of the previous block, whose last bits precede the current block.
cdef struct QuoteState:
    uint64_t inside
    uint64_t delimiters
    uint64_t closing


cdef struct Rows:
    const uint8_t* text
    Py_ssize_t size
    Py_ssize_t row_count
    Py_ssize_t column_count
    Py_ssize_t separator_size
    # The offset of the delimiter after each field, in row-major order. Element -1 is -1.
    int32_t* delimiters
    # Whether a field may have padding or quotes around its value.
    bint needs_trimming
    bint has_carriage_returns


cdef struct Field:
    Py_ssize_t start
    Py_ssize_t end


def count_rows(
    const uint8_t[::1] text, bytes separator, Py_ssize_t column_count, const int64_t[::1] boundaries, int threads
) -> object:
    """Returns the number of lines between each two consecutive `boundaries`, or 0 if they are plainly not regular.

    The byte before each boundary is a line feed, except that the last boundary is one past the end of `text`.
    """
    cdef int64_t[::1] counts = np.zeros(boundaries.shape[0] - 1, np.int64)
    cdef const uint8_t* separator_bytes = separator
    cdef Py_ssize_t chunk, size, separator_size = len(separator)
    for chunk in prange(counts.shape[0], nogil=True, schedule="static", num_threads=threads):
        size = boundaries[chunk + 1] - 1 - boundaries[chunk]
        counts[chunk] = scan_lines(
            Rows(&text[0] + boundaries[chunk], size, 0, column_count, separator_size, NULL, 0, 0), separator_bytes
        ).row_count
    return counts.base


def has_only_simple_quotes(const uint8_t[::1] text, uint8_t separator) -> bool:
    """Returns whether all quotes enclose unpadded single-line fields."""
    cdef uint8_t buffer[BLOCK_BYTES + MAX_SEPARATOR_BYTES]
    cdef const uint8_t* block
    cdef QuoteState state = QuoteState(0, ~0ULL, 0)
    cdef uint64_t line_ends, errors = 0
    cdef Py_ssize_t offset = 0
    with nogil:
        while offset <= text.shape[0] and not errors:
            block = get_block(&text[0], text.shape[0], offset, buffer)
            line_ends = match_bytes(block, c"\n") | match_bytes(block, c"\r")
            errors = track_quotes(&state, match_bytes(block, c'"'), match_bytes(block, separator), line_ends)
            offset += BLOCK_BYTES
    return not errors


@cython.final
cdef class Chunk:
    """The fields of the `row_count` lines of `text`, which omits its last line feed and is shorter than 2 GiB.

    The methods require `is_regular`: each line has `column_count` fields and is not blank, and all quotes are simple.
    A row has at least two fields.
    """

    cdef const uint8_t[::1] text
    cdef int32_t[::1] delimiters
    cdef Rows rows
    cdef readonly bint is_regular

    def __init__(self, const uint8_t[::1] text, bytes separator, Py_ssize_t row_count, Py_ssize_t column_count) -> None:
        cdef const uint8_t* separator_bytes = separator
        if not text.shape[0]:
            return
        # `append_offsets` writes up to one block of elements past the expected number of delimiters.
        self.text, self.delimiters = text, np.empty(1 + row_count * column_count + BLOCK_BYTES, np.int32)
        self.delimiters[0] = -1
        self.rows = Rows(&text[0], text.shape[0], row_count, column_count, len(separator), &self.delimiters[1], 0, 0)
        with nogil:
            self.rows = scan_lines(self.rows, separator_bytes)
            self.is_regular = self.rows.row_count == row_count and check_rows(self.rows)

    def parse_integers(self, Py_ssize_t column, integer_t[::1] numbers) -> bool:
        """Fills `numbers`, and returns whether every field is a canonical integer of their type."""
        cdef bint is_valid
        with nogil:
            is_valid = parse_integer_column(self.rows, column, &numbers[0])
        return is_valid

    def parse_decimals(self, Py_ssize_t column, float[::1] numbers, bint requires_point) -> bool:
        """Fills `numbers`, and returns whether every field is a simple decimal or is empty, which gives NaN."""
        cdef bint is_valid
        with nogil:
            is_valid = parse_decimal_column(self.rows, column, &numbers[0], requires_point)
        return is_valid

    def parse_dates(self, Py_ssize_t column, int64_t[::1] microseconds) -> bool:
        """Fills `microseconds`, and returns whether every field is a simple date or is empty, which gives NaT."""
        cdef Rows rows = self.rows
        cdef Py_ssize_t row = 0
        with nogil:
            while row < rows.row_count and parse_date(rows.text, get_field(rows, row, column), &microseconds[row]):
                row += 1
        return row == rows.row_count

    def find_fields(self, Py_ssize_t column) -> tuple:
        """Returns the text, and the start offset and the end offset of each field in it."""
        cdef Rows rows = self.rows
        cdef int64_t[::1] starts = np.empty(rows.row_count, np.int64), ends = np.empty(rows.row_count, np.int64)
        cdef Field field
        cdef Py_ssize_t row
        with nogil:
            for row in range(rows.row_count):
                field = get_field(rows, row, column)
                starts[row], ends[row] = field.start, field.end
        return self.text.base, starts.base, ends.base

    def copy_fields(self, Py_ssize_t column) -> tuple:
        """Returns the `row_count + 1` offsets of the concatenated fields, and the bytes that they index."""
        cdef Rows rows = self.rows
        cdef int64_t[::1] offsets = np.zeros(rows.row_count + 1, np.int64)
        cdef Field field
        cdef Py_ssize_t row
        with nogil:
            for row in range(rows.row_count):
                field = get_field(rows, row, column)
                offsets[row + 1] = offsets[row] + field.end - field.start
        cdef uint8_t[::1] output = np.empty(offsets[rows.row_count] + 1, np.uint8)
        with nogil:
            for row in range(rows.row_count):
                field = get_field(rows, row, column)
                memcpy(&output[offsets[row]], rows.text + field.start, field.end - field.start)
        return offsets.base, output.base


cdef inline const uint8_t* get_block(
    const uint8_t* text, Py_ssize_t size, Py_ssize_t offset, uint8_t* buffer
) noexcept nogil:
    """Returns a block and a separator's bytes after it. Near the end, they are copied and padded with line feeds."""
    if offset + BLOCK_BYTES + MAX_SEPARATOR_BYTES <= size:
        return text + offset
    memset(buffer, c"\n", BLOCK_BYTES + MAX_SEPARATOR_BYTES)
    return <uint8_t*>memcpy(buffer, text + offset, size - offset)


cdef inline uint64_t shift_mask(uint64_t mask, uint64_t previous_mask) noexcept nogil:
    """Marks the bytes that follow a marked byte."""
    return mask << 1 | previous_mask >> 63


cdef inline uint64_t track_quotes(
    QuoteState* state, uint64_t quotes, uint64_t separators, uint64_t line_ends
) noexcept nogil:
    """Advances `state` by one block. Returns a nonzero mask unless quotes enclose unpadded single-line fields."""
    cdef uint64_t delimiters = quotes | separators | line_ends, inside = quotes ^ state.inside >> 63, closing, errors
    cdef int level
    # The parity of the quotes up to each byte, so an opening quote is inside and a closing quote is not.
    for level in range(6):
        inside ^= inside << (1 << level)
    closing = quotes & ~inside
    errors = inside & (line_ends | quotes & ~shift_mask(delimiters, state.delimiters))
    errors |= shift_mask(closing, state.closing) & ~delimiters
    state[0] = QuoteState(inside, delimiters, closing)
    return errors


cdef inline Rows scan_lines(Rows rows, const uint8_t* separator) noexcept nogil:
    """Counts the lines, and fills `rows.delimiters` unless it is NULL. It has room for `rows.row_count` rows.

    The result has no rows unless the total number of fields is right, and all quotes and line endings are simple.
    """
    cdef uint8_t buffer[BLOCK_BYTES + MAX_SEPARATOR_BYTES]
    cdef const uint8_t* block
    cdef QuoteState state = QuoteState(0, ~0ULL, 0)
    cdef bint is_whitespace = rows.separator_size == 1 and separator[0] == c" "
    cdef uint64_t line_feeds, returns, padding, quotes, separators, delimiters, errors
    cdef uint64_t previous_line_feeds = ~0ULL, previous_returns = 0, previous_padding = 0, trimmed = 0, any_quotes = 0
    cdef Py_ssize_t block_index, offset, index, count = 0, line_count = 0, capacity = rows.row_count * rows.column_count
    rows.row_count = 0
    if rows.separator_size > MAX_SEPARATOR_BYTES:
        return rows
    for block_index in range(rows.size // BLOCK_BYTES + 1):
        offset = block_index * BLOCK_BYTES
        block = get_block(rows.text, rows.size, offset, buffer)
        line_feeds, returns, quotes = match_bytes(block, c"\n"), match_bytes(block, c"\r"), match_bytes(block, c'"')
        padding, separators = match_bytes(block, c" ") | match_bytes(block, c"\t"), match_bytes(block, separator[0])
        for index in range(1, rows.separator_size):
            separators &= match_bytes(block + index, separator[index])
        errors = shift_mask(returns, previous_returns) & ~line_feeds
        if is_whitespace:
            # Padding at either end of a line would be taken for a separator.
            errors |= padding & shift_mask(line_feeds, previous_line_feeds)
            errors |= shift_mask(padding, previous_padding) & (line_feeds | returns)
            separators = padding & ~shift_mask(padding, previous_padding)
        errors |= track_quotes(&state, quotes, padding if is_whitespace else separators, line_feeds | returns)
        delimiters = line_feeds | separators & ~state.inside
        if rows.size - offset < BLOCK_BYTES:
            delimiters &= (2ULL << (rows.size - offset)) - 1
        if errors or (rows.delimiters and count > capacity):
            return rows
        if rows.delimiters:
            append_offsets(rows.delimiters + count, delimiters, offset)
        count, line_count = count + count_set_bits(delimiters), line_count + count_set_bits(delimiters & line_feeds)
        trimmed, any_quotes = trimmed | padding & ~separators, any_quotes | quotes
        rows.has_carriage_returns |= returns != 0
        previous_line_feeds, previous_returns, previous_padding = line_feeds, returns, padding
    rows.needs_trimming = (trimmed | any_quotes) != 0
    if count == line_count * rows.column_count and not (any_quotes and rows.separator_size > 1):
        rows.row_count = line_count
    return rows


cdef inline void append_offsets(int32_t* output, uint64_t mask, int32_t block_offset) noexcept nogil:
    """Writes the offset of each marked byte. Writing groups of 8 avoids most mispredictions."""
    cdef Py_ssize_t index
    while mask:
        for index in range(8):
            output[index] = block_offset + count_trailing_zeros(mask | 1ULL << 63)
            mask &= mask - 1
        output += 8


cdef bint check_rows(Rows rows) noexcept nogil:
    """Returns whether each line has `column_count` fields, of which one is not empty."""
    cdef Py_ssize_t row, index, start
    # Matches of a separator such as "::" can overlap.
    for row in range(rows.row_count if rows.separator_size > 1 else 0):
        for index in range(row * rows.column_count + 1, (row + 1) * rows.column_count):
            if rows.delimiters[index] < rows.delimiters[index - 1] + rows.separator_size:
                return False
    for row in range(rows.row_count):
        index = row * rows.column_count
        start = rows.delimiters[index - 1] + 1
        if row and rows.text[start - 1] != c"\n":
            return False
        if (rows.needs_trimming or start == rows.delimiters[index]) and is_blank_row(rows, row):
            return False
    return True


cdef inline bint is_blank_row(Rows rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t column
    cdef Field field
    for column in range(rows.column_count):
        field = get_field(rows, row, column)
        if field.start < field.end:
            return False
    return True


cdef inline Field get_field(Rows rows, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """Returns the range of a field without its padding and its enclosing quotes."""
    cdef const int32_t* delimiter = rows.delimiters + row * rows.column_count + column
    cdef Py_ssize_t start = delimiter[-1] + (rows.separator_size if column else 1), end = delimiter[0]
    if rows.has_carriage_returns and column == rows.column_count - 1:
        end -= start < end and rows.text[end - 1] == c"\r"
    if rows.needs_trimming:
        while start < end and is_padding(rows.text[end - 1]):
            end -= 1
        while start < end and is_padding(rows.text[start]):
            start += 1
        if end - start > 1 and rows.text[start] == c'"':
            start, end = start + 1, end - 1
    return Field(start, end)


cdef inline bint is_padding(uint8_t byte) noexcept nogil:
    return byte <= c" " and (byte == c" " or byte == c"\t")


cdef bint parse_integer_column(Rows rows, Py_ssize_t column, integer_t* numbers) noexcept nogil:
    cdef Field field
    cdef Py_ssize_t row
    for row in range(rows.row_count):
        field = get_field(rows, row, column)
        if not parse_integer(rows.text, field.start, field.end, &numbers[row]):
            return False
    return True


cdef bint parse_decimal_column(Rows rows, Py_ssize_t column, float* numbers, bint requires_point) noexcept nogil:
    """Ratings have few distinct values, so each field of up to 4 bytes is first looked up in a direct-mapped cache."""
    cdef uint64_t keys[1 << CACHE_BITS]
    cdef float values[1 << CACHE_BITS]
    cdef uint64_t key, slot
    cdef Field field
    cdef Py_ssize_t row, length
    memset(keys, 0, sizeof(keys))
    for row in range(rows.row_count):
        field = get_field(rows, row, column)
        length = field.end - field.start
        if length <= 4 and field.start + 8 <= rows.size:
            memcpy(&key, rows.text + field.start, 8)
            # The leading 1 encodes the length.
            key = key & ((1ULL << 8 * length) - 1) | 1ULL << 8 * length
            slot = key * 0x9E3779B97F4A7C15ULL >> (64 - CACHE_BITS)
            if keys[slot] != key and not parse_decimal(rows, field, &values[slot], requires_point):
                return False
            keys[slot], numbers[row] = key, values[slot]
        elif not parse_decimal(rows, field, &numbers[row], requires_point):
            return False
    return True


cdef inline bint parse_decimal(Rows rows, Field field, float* number, bint requires_point) noexcept nogil:
    if field.start == field.end:
        number[0] = NAN
        return True
    cdef bint is_negative = rows.text[field.start] == c"-", is_valid = True
    cdef Py_ssize_t point = min(find_digits_end(rows.text, field.start + is_negative, rows.size), field.end)
    cdef Py_ssize_t digit_count = point - field.start - is_negative, decimal_count = field.end - point - 1
    # Within these digit limits, the double quotient rounds to the float32 that is nearest to the decimal value.
    if not 0 < digit_count < 8 or decimal_count > 8:
        return False
    if rows.text[point] != c"." if point < field.end else requires_point:
        return False
    cdef double magnitude = <int64_t>parse_trailing_digits(rows.text, point, digit_count, &is_valid)
    if decimal_count > 0:
        magnitude *= POWERS_OF_TEN[decimal_count]
        magnitude += <int64_t>parse_trailing_digits(rows.text, field.end, decimal_count, &is_valid)
        magnitude /= POWERS_OF_TEN[decimal_count]
    number[0] = -magnitude if is_negative else magnitude
    return is_valid


cdef inline bint parse_date(const uint8_t* text, Field field, int64_t* microseconds) noexcept nogil:
    """Parses 2024-01-31, which may be followed by 18:00:00, by up to 6 decimals and by Z. The year is at least 1000."""
    cdef const uint8_t* date = text + field.start
    cdef Py_ssize_t length = field.end - field.start
    if length < 10:
        microseconds[0] = INT64_MIN
        return length == 0
    cdef bint is_valid = date[4] == c"-" and date[7] == c"-"
    cdef uint32_t year = 100 * parse_pair(date, 100, &is_valid) + parse_pair(date + 2, 100, &is_valid)
    cdef uint32_t month = parse_pair(date + 5, 13, &is_valid) - 1, day = parse_pair(date + 8, 32, &is_valid) - 1
    if not is_valid or year < 1000 or month >= 12:
        return False
    cdef bint is_leap_year = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    is_valid = day < <uint32_t>(MONTH_OFFSETS[month + 1] - MONTH_OFFSETS[month] + (is_leap_year & (month == 1)))
    day += MONTH_OFFSETS[month] + (is_leap_year & (month > 1))
    year -= 1
    # January 1, 1970 is 719,162 days after January 1 of the year 1.
    cdef int64_t seconds = (<int64_t>(365 * year + year // 4 - year // 100 + year // 400 + day) - 719_162) * 86_400
    cdef int64_t fraction = 0
    if length > 10:
        length -= date[length - 1] == c"Z"
        if length < 19 or (date[10] != c" " and date[10] != c"T") or date[13] != c":" or date[16] != c":":
            return False
        seconds += 3600 * parse_pair(date + 11, 24, &is_valid) + 60 * parse_pair(date + 14, 60, &is_valid)
        seconds += parse_pair(date + 17, 60, &is_valid)
    if length > 19:
        if date[19] != c"." or not 20 < length <= 26:
            return False
        fraction = parse_trailing_digits(date, length, length - 20, &is_valid) * <uint64_t>POWERS_OF_TEN[26 - length]
    microseconds[0] = seconds * 1_000_000 + fraction
    return is_valid


cdef inline uint32_t parse_pair(const uint8_t* text, uint32_t bound, bint* is_valid) noexcept nogil:
    """Returns the value of two digits. Clears `is_valid` unless they are digits whose value is below `bound`."""
    cdef uint32_t tens = text[0] ^ 0x30, units = text[1] ^ 0x30
    is_valid[0] &= (units < 10) & (10 * tens + units < bound)
    return 10 * tens + units
