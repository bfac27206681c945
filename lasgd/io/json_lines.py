"""Reads JSON Lines, in which each line is an object whose fields are the columns.

Arrow parses the file in chunks. The `json` module parses a chunk that Arrow rejects, such as one with a field of mixed
types, an integer above 64 bits, a NaN or an unpaired surrogate, and it reports all errors.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.json as arrow_json

from lasgd.data.arrow import replace_with_nulls, to_arrow_text
from lasgd.data.columns import cast_text
from lasgd.data.tables.event_weights import EVENT_TYPES_HINT
from lasgd.data.tables.sample import MISSING_SPELLINGS
from lasgd.data.tables.table import SAMPLE_ROW_COUNT, ColumnRequest, ColumnType, Table, TableSource
from lasgd.io.buffers import find_chunk_boundaries
from lasgd.io.sources import Content, skip_byte_order_mark
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.threads import get_default_thread_count, map_in_threads

type _ByteRange = tuple[int, int]

_CHUNK_BYTES = 1 << 20
_MAX_FIELD_COUNT = 1000
# Matches the start of an object or of an array of rows. It includes Python's quotes, so that the error names JSON.
_START_PATTERN = re.compile(
    rb"""(?:\xef\xbb\xbf)?\s*+(?:\{\s*+(?:\}\s*+\{|u?["'][^"'\n]*+["']\s*+:|"[^"\n]*+"\s*+:)"""
    rb"""|(?P<array>\[\s*+(?:\{\s*+["']|\[\s*+["\d]|\]\s*+\Z)))"""
)
_NONBLANK_LINE_PATTERN = re.compile(rb"\S[^\n]*")
_KEY_PATTERN = re.compile(rb'"([^"]*)":')


class JsonLinesReader:
    def can_read(self, content: Content, options: ReadOptions) -> bool:
        return options.text.sep is None and bool(_START_PATTERN.match(content))

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        if (start := _START_PATTERN.match(content)) and start["array"]:
            raise ValueError(
                "the file is one JSON array, but JSON Lines has one object on each line; convert it with jq -c '.[]'"
            )
        return _JsonLinesSource(content)


class _JsonLinesSource:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._byte_range = skip_byte_order_mark(content), len(content)
        self._chunks = list(pairwise(find_chunk_boundaries(content, *self._byte_range, _CHUNK_BYTES)))
        self._thread_count = min(len(self._chunks), get_default_thread_count())
        head = [dict(fields) for _, fields in islice(self._iterate_objects(self._byte_range), SAMPLE_ROW_COUNT)]
        self._field_types = self._find_field_types()
        self.column_names = list(self._field_types)
        self.sample = [[_format_sample_entry(fields.get(name)) for fields in head] for name in self.column_names]

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        column_types = {self.column_names[request.position]: request.column_type for request in requests}
        schema = pa.schema(
            [(name, _choose_type(self._field_types[name], column_type)) for name, column_type in column_types.items()]
        )
        parse_options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")

        def parse_chunk(byte_range: _ByteRange) -> list[pa.ChunkedArray]:
            with suppress(pa.ArrowInvalid):
                return list(self._parse_with_arrow(byte_range, parse_options).columns)
            return self._parse_as_text(byte_range, column_types)

        chunks = map_in_threads(parse_chunk, self._chunks, self._thread_count)
        columns = dict(zip(column_types, map(_concatenate_columns, zip(*chunks, strict=True)), strict=True))
        table = Table({}, self._locate_row)
        for request in requests:
            column = columns[self.column_names[request.position]]
            if request.column_type == "number" and column.type == pa.large_string():
                with table.locate_errors():
                    column = cast_text(
                        replace_with_nulls(column, MISSING_SPELLINGS),
                        pa.float32(),
                        lambda entry: t"the rating {entry!r} is not a number; correct it{EVENT_TYPES_HINT}",
                    )
            table.columns[request.label] = column
        return table

    def _find_field_types(self) -> dict[str, pa.DataType]:
        """Returns the fields of the entire file, since any line can add one, each with its first non-null type."""
        # Arrow creates a column for each distinct key at any depth, which is quadratic if the keys are ids.
        has_few_keys = len(set(_KEY_PATTERN.findall(self._content, 0, 1 << 16))) < SAMPLE_ROW_COUNT

        def find_chunk_types(byte_range: _ByteRange) -> list[tuple[str, pa.DataType]]:
            if has_few_keys:
                with suppress(pa.ArrowException):
                    return [(field.name, field.type) for field in self._parse_with_arrow(byte_range, None).schema]
            objects = self._iterate_objects(byte_range)
            python_types = dict.fromkeys((name, type(value)) for _, fields in objects for name, value in fields)
            arrow_types = {type(None): pa.null(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
            return [(name, arrow_types.get(python_type, pa.large_string())) for name, python_type in python_types]

        field_types: dict[str, pa.DataType] = {}
        for chunk_types in map_in_threads(find_chunk_types, self._chunks, self._thread_count):
            for name, data_type in chunk_types:
                if name not in field_types or pa.types.is_null(field_types[name]):
                    field_types[name] = data_type
        if not 1 <= len(field_types) <= _MAX_FIELD_COUNT:
            raise ValueError(
                f"the JSON objects must have between 1 and {_MAX_FIELD_COUNT:,} distinct fields, "
                f"got {len(field_types):,}"
            )
        return field_types

    def _parse_with_arrow(self, byte_range: _ByteRange, parse_options: arrow_json.ParseOptions | None) -> pa.Table:
        chunk = pa.py_buffer(self._content)[slice(*byte_range)]
        read_options = arrow_json.ReadOptions(use_threads=False, block_size=min(len(chunk) + 1, 2**31 - 1))
        return arrow_json.read_json(pa.BufferReader(chunk), read_options, parse_options)

    def _parse_as_text(self, byte_range: _ByteRange, column_types: dict[str, ColumnType]) -> list[pa.ChunkedArray]:
        """Returns the text of each field in `column_types`, which is exact for a value of any type and size."""
        columns: dict[str, list[str]] = {name: [] for name in column_types}
        for offset, fields in self._iterate_objects(byte_range):
            used_fields = [field for field in fields if field[0] in columns]
            if len(values := dict(used_fields)) < len(used_fields):
                raise ValueError(f"{self._locate_offset(offset)}: a field occurs twice in the object")
            for name, column_type in column_types.items():
                try:
                    columns[name].append(_format_value(values.get(name), column_type))
                except ValueError as error:
                    raise ValueError(f"{self._locate_offset(offset)}: the field {name!r} {error}") from None
        return [replace_with_nulls(pa.chunked_array([to_arrow_text(entries)]), [""]) for entries in columns.values()]

    def _iterate_objects(self, byte_range: _ByteRange) -> Iterator[tuple[int, tuple[tuple[str, Any], ...]]]:
        """Yields the offset and the (name, value) pairs of each line that is not blank."""
        decoder = json.JSONDecoder(object_pairs_hook=tuple, strict=False)
        for line in _NONBLANK_LINE_PATTERN.finditer(self._content, *byte_range):
            try:
                if not isinstance(fields := decoder.decode(line[0].decode()), tuple):
                    raise ValueError(f"got {line[0][:40].decode(errors='replace')!r}")
            except (ValueError, RecursionError) as error:
                reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                raise ValueError(
                    f"{self._locate_offset(line.start())} is not one JSON object, as JSON Lines requires ({reason})"
                ) from None
            yield line.start(), fields

    def _locate_row(self, row: int) -> str:
        line = next(islice(_NONBLANK_LINE_PATTERN.finditer(self._content, *self._byte_range), row, None), None)
        # Arrow also accepts several objects on one line.
        return f"object {row + 1:,}" if line is None else self._locate_offset(line.start())

    def _locate_offset(self, offset: int) -> str:
        line_feed_count = sum(self._content[start : min(end, offset)].count(b"\n") for start, end in self._chunks)
        return f"line {line_feed_count + 1:,}"


def _choose_type(inferred_type: pa.DataType, column_type: ColumnType) -> pa.DataType:
    """Returns the type in which Arrow parses a field. An id is never parsed as a float, which could round it."""
    if inferred_type in (pa.int64(), pa.float64()):
        return {"id": pa.int64(), "number": pa.float64()}.get(column_type, inferred_type)
    return inferred_type if inferred_type == pa.bool_() and column_type == "number" else pa.large_string()


def _format_sample_entry(value: object) -> str:
    if isinstance(value, tuple | list):
        return "[...]"
    return "" if value is None or value != value else str(value)


def _format_value(value: object, column_type: ColumnType) -> str:
    """Returns the text of a JSON value, or "" for null and for the NaN that Python writes in place of null."""
    if isinstance(value, tuple | list):
        raise ValueError("must be a number or a string, got an array or an object")
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        if column_type != "number":
            raise ValueError(f"must be a number or a string, got {json.dumps(value)}")
        return str(int(value))
    if isinstance(value, float) and column_type == "id":
        if not value.is_integer() or abs(value) >= 2**53:
            raise ValueError(f"is an id, so a float must be an integer below 2**53, got {value!r}")
        return str(int(value))
    if isinstance(value, str) and not value.isascii() and re.search(r"[\ud800-\udfff]", value):
        raise ValueError(f"must be valid Unicode, got {value!r}")
    return str(value)


def _concatenate_columns(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenates the chunks of one field, as text if any chunk was parsed as text."""
    if any(column.type != columns[0].type for column in columns):
        columns = [column.cast(pa.int8()) if column.type == pa.bool_() else column for column in columns]
        columns = [column.cast(pa.large_string()) for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
