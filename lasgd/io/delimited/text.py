"""Presents delimited text of a known dialect as standard CSV.

The text is normalized one chunk at a time, so that no second copy of a large file is held in memory. Normalization
neither adds nor removes a line, so line numbers remain those of the file.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np

from lasgd.io.buffers import find_line_end
from lasgd.io.delimited import _records, _scanner
from lasgd.io.sources import BYTE_ORDER_MARK, Content
from lasgd.runtime.arrays import Array

# The separator that matches any sequence of spaces and tabs.
WHITESPACE = " "
_ITERATION_CHUNK_BYTES = 1 << 12


class Record(NamedTuple):
    """The fields of one row, and the number of the line on which it starts."""

    line: int
    fields: list[str]


@dataclass(frozen=True)
class NormalizedText:
    """UTF-8 `content` whose rows are read with the one-byte `separator`, standard quotes and no padding.

    `escaped_characters` are those that a backslash escapes in `content`. `multiline_offsets` has the start and the end
    of each row with a line break inside quotes. `trimmed_column_count` is set by `remove_trailing_separators`.
    """

    content: Content
    separator: str
    escaped_characters: str | None
    original_separator: str
    multiline_offsets: Sequence[int] = ()
    has_literal_quotes: bool = False
    trimmed_column_count: int = 0

    def iterate_records(self, byte_limit: int | None = None) -> Iterator[Record]:
        """Yields the records in about the first `byte_limit` bytes, or all records if it is None."""
        for line, row in self.iterate_rows(0, None if byte_limit is None else self.find_row_end(byte_limit)):
            yield Record(line, self.split_row(row))

    def iterate_rows(self, start: int = 0, end: int | None = None) -> Iterator[tuple[int, str]]:
        """Iterates over the line number and the normalized text of each non-empty row between two row offsets."""
        return chain.from_iterable(self._iterate_chunks(start, len(self.content) if end is None else end))

    def split_row(self, row: str) -> list[str]:
        """Returns the fields of a normalized row."""
        return _records.split_fields(row, self.separator)

    def create_records(self, rows: Mapping[int, str]) -> list[Record]:
        """Splits normalized `rows`, which are keyed by line number, without a call of a Python function for each."""
        fields = map(_records.split_fields, rows.values(), repeat(self.separator))
        return list(map(tuple.__new__, repeat(Record), zip(rows, fields, strict=True)))

    def find_row_end(self, offset: int) -> int:
        """Returns the offset after the line feed that ends the row at `offset`, or the size of the content."""
        end = find_line_end(self.content, offset)
        while (index := bisect_left(self.multiline_offsets, end)) % 2 and end < self.multiline_offsets[index]:
            end = self.multiline_offsets[index]
        return end

    def decode_range(self, start: int, end: int) -> str:
        """Returns the normalized rows between two row offsets. Each ends in a line feed."""
        return str(self._normalize_range(start, end).data, "utf-8")

    def prepare_range(self, start: int, end: int) -> Array:
        """Returns the rows between two row offsets for a parser that accepts any line ending, if possible uncopied."""
        is_standard = self.separator == self.original_separator != WHITESPACE and not (
            self.escaped_characters or self.has_literal_quotes or self.trimmed_column_count
        )
        special_bytes = {b" ", b"\t", BYTE_ORDER_MARK[:1]} - {self.separator.encode()}
        if self.multiline_offsets:
            special_bytes.add(b"\r")
        if is_standard and all(self.content.find(byte, start, end) < 0 for byte in special_bytes):
            return np.frombuffer(self.content, np.uint8)[start:end]
        return self._normalize_range(start, end)

    def remove_trailing_separators(self, column_count: int) -> Self:
        """Removes the trailing empty fields after the first `column_count` of each row."""
        return replace(self, trimmed_column_count=column_count)

    @cached_property
    def quoted_field_regex(self) -> str:
        """Matches a quoted field in normalized rows."""
        return rf'"(?<![^\n{re.escape(self.separator)}]")[^"]*+"(?:"[^"]*+")*+'

    @cached_property
    def row_regex(self) -> str:
        """Matches a normalized row, without its line feed."""
        return rf'(?:[^\n"]++|{self.quoted_field_regex}|")*+'

    def _iterate_chunks(self, start: int, end: int) -> Iterator[list[tuple[int, str]]]:
        line = compute_line_number(self.content, start)
        while start < end:
            chunk_end = min(self.find_row_end(start + _ITERATION_CHUNK_BYTES), end)
            rows, line = _records.split_rows(self.decode_range(start, chunk_end), self.separator, line)
            yield rows
            start = chunk_end

    def _normalize_range(self, start: int, end: int) -> Array:
        return _scanner.normalize_rows(
            np.frombuffer(self.content, np.uint8)[start:end],
            self.original_separator.encode(),
            self.escaped_characters or "",
            ord(self.separator),
            self.trimmed_column_count,
        )


def compute_line_number(content: Content, offset: int) -> int:
    """Returns the one-based number of the line that contains `offset`, for any line endings."""
    prefix = content[:offset]
    return 1 + prefix.count(b"\n") + prefix.count(b"\r") - prefix.count(b"\r\n")
