"""Builds a column of one type from the chunks of the native parser, which arrive in any order and on any thread."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import wrap_text_buffers
from lasgd.data.ids._dictionary import Dictionary
from lasgd.data.ids.dictionary_column import DictionaryColumn
from lasgd.data.text import contains_byte
from lasgd.runtime.arrays import Array

if TYPE_CHECKING:
    from lasgd.io.delimited._native_parser import Chunk


class ColumnBuilder(Protocol):
    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        """Stores this column's fields in `chunk` at the indices `rows`, and returns whether all have its type."""

    def build_column(self) -> Any:
        """Returns the column, after every chunk was added."""


# Takes the position of the column and the number of rows.
type BuilderFactory = Callable[[int, int], ColumnBuilder]


class IntegerBuilder:
    """Accepts the canonical integers that fit `dtype`."""

    def __init__(self, position: int, row_count: int, dtype: type) -> None:
        self._position = position
        self._numbers: Array = np.empty(row_count, dtype)

    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        return chunk.parse_integers(self._position, self._numbers[rows])

    def build_column(self) -> Array:
        return self._numbers


INTEGER_BUILDERS: list[BuilderFactory] = [partial(IntegerBuilder, dtype=dtype) for dtype in (np.int32, np.int64)]


class DecimalBuilder:
    """Accepts empty fields, and decimals with at most 7 digits before the point and 8 after it."""

    def __init__(self, position: int, row_count: int, requires_point: bool = False) -> None:
        self._position, self._numbers, self._requires_point = position, np.empty(row_count, np.float32), requires_point

    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        return chunk.parse_decimals(self._position, self._numbers[rows], self._requires_point)

    def build_column(self) -> Array:
        return self._numbers


class DateBuilder:
    """Accepts empty fields and the most common forms of ISO 8601, such as 2024-01-31 and 2024-01-31T18:00:00.5Z."""

    def __init__(self, position: int, row_count: int) -> None:
        self._position, self._microseconds = position, np.empty(row_count, np.int64)

    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        return chunk.parse_dates(self._position, self._microseconds[rows])

    def build_column(self) -> Array:
        return self._microseconds.view("datetime64[us]")


class DictionaryBuilder:
    """Accepts any text, and stores each distinct entry once."""

    def __init__(self, position: int, row_count: int) -> None:
        self._position, self._codes = position, np.empty(row_count, np.int32)
        self._dictionary, self._lock = Dictionary(), Lock()

    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        fields = chunk.find_fields(self._position)
        with self._lock:
            self._dictionary.encode_entries(*fields, self._codes[rows])
        return True

    def build_column(self) -> DictionaryColumn:
        return DictionaryColumn(self._codes, _unescape_quotes(wrap_text_buffers(*self._dictionary.get_buffers())))


class TextBuilder:
    """Accepts any text."""

    def __init__(self, position: int, row_count: int) -> None:
        self._position = position
        self._arrays: dict[int, pa.LargeStringArray] = {}

    def add_chunk(self, chunk: Chunk, rows: slice) -> bool:
        self._arrays[rows.start] = _unescape_quotes(wrap_text_buffers(*chunk.copy_fields(self._position)))
        return True

    def build_column(self) -> pa.ChunkedArray:
        return pa.chunked_array([array for _, array in sorted(self._arrays.items())])


def _unescape_quotes(text: pa.LargeStringArray) -> pa.LargeStringArray:
    """In regular rows, each quote inside a field is doubled."""
    return pc.replace_substring(text, '""', '"') if contains_byte(text, b'"') else text
