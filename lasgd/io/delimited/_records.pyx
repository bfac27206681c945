"""Splits normalized text into rows, and a row into fields. A quote opens a field only at the start of that field."""


def split_rows(str text not None, Py_UCS4 separator, Py_ssize_t line) -> tuple:
    """Returns the line number and the text of each non-empty row, and the number of the line after `text`."""
    cdef list rows = []
    cdef Py_ssize_t start = 0, position, quoted_end = 0, first_line = line
    cdef Py_UCS4 character, previous = "\n"
    for position, character in enumerate(text):
        if character == '"' and position >= quoted_end and (previous == "\n" or previous == separator):
            quoted_end = find_quoted_end(text, position)
        line += character == "\r" or (character == "\n" and (previous != "\r" or position >= quoted_end))
        if character == "\n" and position >= quoted_end:
            if position > start:
                rows.append((first_line, text[start:position]))
            start, first_line = position + 1, line
        previous = character
    return rows, line


def split_fields(str row not None, Py_UCS4 separator) -> list:
    cdef list fields = []
    cdef Py_ssize_t start = 0, end, quoted_end, size = len(row)
    cdef str field
    while start <= size:
        end = quoted_end = find_quoted_end(row, start) if start < size and row[start] == '"' else start
        while end < size and row[end] != separator:
            end += 1
        if end == quoted_end > start:
            field = row[start + 1:end - 1]
            fields.append(field.replace('""', '"'))
        else:
            fields.append(row[start:end])
        start = end + 1
    return fields


cdef Py_ssize_t find_quoted_end(str text, Py_ssize_t start) noexcept:
    """Returns the position after the quote that closes the one at `start`, or `start` if there is none."""
    cdef Py_ssize_t position = start + 1, size = len(text)
    while position < size:
        if text[position] == '"':
            position += 1
            if position == size or text[position] != '"':
                return position
        position += 1
    return start
