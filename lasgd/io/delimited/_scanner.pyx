"""Finds the quoted fields of delimited text, and rewrites its rows as standard CSV, in linear time.

No CSV library accepts padding, separators of several bytes, or a backslash that escapes only quotes.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcmp

import numpy as np

# A LITERAL field has text after its closing quote, as in `"Heroes" Live`, so its quotes are part of the value.
cdef enum FieldType:
    PLAIN, QUOTED, LITERAL, UNCLOSED


cdef struct Scanner:
    const uint8_t* text
    Py_ssize_t size
    const uint8_t* separator
    Py_ssize_t separator_size
    bint is_whitespace
    bint escapes_quotes
    bint escapes_backslashes


cdef struct Field:
    FieldType field_type
    Py_ssize_t start
    Py_ssize_t end
    # The offset after the last line break inside the quotes, or 0 if there is none.
    Py_ssize_t last_line_start
    bint uses_escapes
    bint is_last


cdef Scanner create_scanner(const uint8_t[::1] text, bytes separator, str escaped):
    return Scanner(
        &text[0], text.shape[0], separator, len(separator), separator == b" ", '"' in escaped, "\\" in escaped
    )


def scan_quotes(const uint8_t[::1] text, bytes separator, str escaped, Py_ssize_t max_row_bytes) -> tuple:
    """Returns the values of `dialect._QuoteScan`. `escaped` has the characters that a backslash escapes."""
    cdef Scanner scanner = create_scanner(text, separator, escaped)
    cdef Field field
    cdef Py_ssize_t position = 0, row_start, index
    cdef bint is_comment, is_multiline, may_hide_rows, has_literal_quotes = False
    multiline_offsets, suspect_offsets = [], []
    while position < scanner.size:
        position = row_start = skip_byte_order_mark(&scanner, position)
        index, is_multiline, may_hide_rows, field.is_last = 0, False, False, False
        while not field.is_last:
            position = scan_field(&scanner, position, &field)
            if index == 0:
                is_comment = field.start < scanner.size and scanner.text[field.start] == c"#"
            if field.field_type == UNCLOSED and not is_comment:
                return multiline_offsets, suspect_offsets, has_literal_quotes, field.start, None
            has_literal_quotes |= field.field_type == LITERAL or field.field_type == UNCLOSED
            if field.field_type == QUOTED and field.last_line_start:
                is_multiline = True
                may_hide_rows |= scanner.is_whitespace or index == count_separators(&scanner, &field)
            index += 1
        if position - row_start > max_row_bytes:
            return multiline_offsets, suspect_offsets, has_literal_quotes, None, row_start
        position = skip_line_ending(&scanner, position)
        if is_multiline:
            multiline_offsets += row_start, position
        if may_hide_rows:
            suspect_offsets.append(row_start)
    return multiline_offsets, suspect_offsets, has_literal_quotes, None, None


def normalize_rows(
    const uint8_t[::1] text, bytes separator, str escaped, uint8_t output_separator, Py_ssize_t column_count
) -> object:
    """Returns the rows of `text` as a byte array, without padding or byte order marks, each ending in a line feed.

    If `column_count` is positive, trailing empty fields after that many are removed.
    """
    cdef Scanner scanner = create_scanner(text, separator, escaped)
    # A field of one literal quote takes four bytes. Pages that are never written take no memory.
    result = np.empty((4 if memchr(scanner.text, c'"', scanner.size) else 1) * scanner.size + 1, np.uint8)
    cdef uint8_t[::1] buffer = result
    cdef uint8_t* output = &buffer[0]
    cdef Field field
    cdef Py_ssize_t position = 0, field_count
    with nogil:
        while position < scanner.size:
            position = skip_byte_order_mark(&scanner, position)
            field_count, field.is_last = 0, False
            while not field.is_last:
                position = scan_field(&scanner, position, &field)
                output = write_field(&scanner, &field, output)
                output[0] = output_separator
                output, field_count = output + 1, field_count + 1
            while 0 < column_count < field_count and output[-2] == output_separator:
                output, field_count = output - 1, field_count - 1
            output[-1] = c"\n"
            position = skip_line_ending(&scanner, position)
    return result[: output - &buffer[0]]


cdef inline Py_ssize_t scan_field(const Scanner* scanner, Py_ssize_t position, Field* field) noexcept nogil:
    """Fills `field`, and returns the offset of the next field or of the line ending."""
    cdef Py_ssize_t closing
    position = field.start = skip_padding(scanner, position)
    field.field_type, field.uses_escapes = PLAIN, scanner.escapes_quotes
    if position < scanner.size and scanner.text[position] == c'"':
        closing = find_closing_quote(scanner, field)
        if field.uses_escapes and not is_field_end(scanner, closing + 1):
            # The backslash in "C:\dir\" escapes nothing.
            field.uses_escapes = False
            if not is_field_end(scanner, find_closing_quote(scanner, field) + 1):
                field.uses_escapes = True
            closing = find_closing_quote(scanner, field)
        if is_field_end(scanner, closing + 1):
            field.field_type, position = QUOTED, closing + 1
        elif closing < scanner.size and not field.last_line_start:
            field.field_type, position = LITERAL, closing + 1
        else:
            field.field_type = UNCLOSED
    while not is_line_end(scanner, position) and not is_separator(scanner, position):
        position += 1
    field.end = position
    while field.end > field.start and is_padding(scanner.text[field.end - 1]):
        field.end -= 1
    if scanner.is_whitespace:
        position = skip_padding(scanner, position)
    field.is_last = is_line_end(scanner, position)
    return position if field.is_last or scanner.is_whitespace else position + scanner.separator_size


cdef inline Py_ssize_t find_closing_quote(const Scanner* scanner, Field* field) noexcept nogil:
    """Returns the offset of the quote that closes `field`, or the size of the text. Sets `last_line_start`."""
    cdef Py_ssize_t position = field.start + 1
    cdef uint8_t byte
    field.last_line_start = 0
    while position < scanner.size:
        byte = scanner.text[position]
        if byte == c'"':
            if position + 1 == scanner.size or scanner.text[position + 1] != c'"':
                return position
            position += 1
        elif byte == c"\n" or byte == c"\r":
            field.last_line_start = position + 1
        elif field.uses_escapes and is_escape(scanner, position, scanner.size):
            position += 1
        position += 1
    return scanner.size


cdef inline uint8_t* write_field(const Scanner* scanner, const Field* field, uint8_t* output) noexcept nogil:
    """Writes `field` as standard CSV, and returns the address after it."""
    cdef Py_ssize_t position = field.start, end = field.end
    cdef const uint8_t* text = scanner.text
    cdef bint needs_quotes = field.field_type != PLAIN
    cdef uint8_t byte
    if not needs_quotes and not field.uses_escapes:
        for position in range(field.start, end):
            output[position - field.start] = text[position]
        return output + end - field.start
    if field.field_type == QUOTED:
        position, end = position + 1, end - 1
    elif not needs_quotes:
        needs_quotes = is_escape(scanner, position, end) and text[position + 1] == c'"'
    if needs_quotes:
        output[0] = c'"'
        output += 1
    while position < end:
        byte = text[position]
        if field.uses_escapes and is_escape(scanner, position, end):
            position += 1
            byte = text[position]
        elif byte == c'"' and field.field_type == QUOTED:
            position += 1
        if byte == c'"' and needs_quotes:
            output[0] = byte
            output += 1
        output[0] = byte
        output, position = output + 1, position + 1
    if needs_quotes:
        output[0] = c'"'
        output += 1
    return output


cdef Py_ssize_t count_separators(const Scanner* scanner, const Field* field) noexcept nogil:
    """Returns the number of separators on the last line of `field`."""
    cdef Py_ssize_t position = field.last_line_start, count = 0
    while position < field.end:
        if is_separator(scanner, position):
            count, position = count + 1, position + scanner.separator_size
        else:
            position += 1
    return count


cdef inline bint is_escape(const Scanner* scanner, Py_ssize_t position, Py_ssize_t end) noexcept nogil:
    if position + 1 >= end or scanner.text[position] != c"\\":
        return False
    return scanner.text[position + 1] == c'"' or (scanner.escapes_backslashes and scanner.text[position + 1] == c"\\")


cdef inline bint is_field_end(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    if position > scanner.size:
        return False
    if not scanner.is_whitespace:
        position = skip_padding(scanner, position)
    return is_line_end(scanner, position) or is_separator(scanner, position)


cdef inline bint is_line_end(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    return position >= scanner.size or scanner.text[position] == c"\n" or scanner.text[position] == c"\r"


cdef inline bint is_separator(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    if scanner.text[position] != scanner.separator[0]:
        return scanner.is_whitespace and scanner.text[position] == c"\t"
    return scanner.separator_size == 1 or (
        position + scanner.separator_size <= scanner.size
        and memcmp(scanner.text + position, scanner.separator, scanner.separator_size) == 0
    )


cdef inline bint is_padding(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline Py_ssize_t skip_padding(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    while position < scanner.size and is_padding(scanner.text[position]):
        if not scanner.is_whitespace and is_separator(scanner, position):
            break
        position += 1
    return position


cdef inline Py_ssize_t skip_line_ending(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    if position + 1 < scanner.size and scanner.text[position] == c"\r" and scanner.text[position + 1] == c"\n":
        return position + 2
    return min(position + 1, scanner.size)


cdef inline Py_ssize_t skip_byte_order_mark(const Scanner* scanner, Py_ssize_t position) noexcept nogil:
    """Each of several concatenated files may start with a byte order mark."""
    if position + 3 <= scanner.size and memcmp(scanner.text + position, b"\xef\xbb\xbf", 3) == 0:
        return position + 3
    return position
