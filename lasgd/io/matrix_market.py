"""Reads the coordinate form of Matrix Market files, whose entries are whitespace-delimited text.

`scipy.io.mmread` is not used because it is slower: 2.5 times on 20 million entries, and 0.15 s to import.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa

from lasgd.data.arrow import to_numpy
from lasgd.data.columns import cast_text
from lasgd.data.tables.table import ColumnRequest, Table, TableSource
from lasgd.io.delimited.builders import INTEGER_BUILDERS, BuilderFactory, DecimalBuilder
from lasgd.io.delimited.dialect import WHITESPACE, NormalizedText, normalize_text
from lasgd.io.delimited.header import Header
from lasgd.io.delimited.native_parser import parse_regular_rows
from lasgd.io.sources import Content
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.arrays import Array
lazy from lasgd.io.delimited.fields import parse_fields

_COLUMN_NAMES = ["row", "column", "value"]
_VALUE_POSITION = 2
# For each field type, the builders of each column after the indices. A pattern has no such column.
_VALUE_BUILDERS: dict[str, list[list[BuilderFactory]]] = {
    "real": [[DecimalBuilder]],
    "double": [[DecimalBuilder]],
    "integer": [INTEGER_BUILDERS[1:]],
    "unsigned-integer": [INTEGER_BUILDERS[1:]],
    "pattern": [],
}
# For each symmetry, the factor of the mirrored entries, or None if there are none.
_MIRROR_FACTORS = {"general": None, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
# Also matches a malformed banner, since delimited text would have the size line as a rating.
_BANNER_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?\s*+%++[ \t]*+matrixmarket", re.IGNORECASE)
_FORTRAN_EXPONENT_PATTERN = re.compile(rb"[dD](?<=[\d.].)(?=[+-]?\d)")
# Matches the banner, any comments and blank lines, and the size line.
_HEADER_PATTERN = re.compile(rb"(.*)\n(?:[ \t\r]*+(?:%.*)?\n)*+(.*)\n?")
# Matches a line that is not blank.
_ENTRY_PATTERN = re.compile(rb"(?m)^[ \t]*+\S.*")


class _MatrixHeader(NamedTuple):
    field_type: str
    symmetry: str
    shape: tuple[int, int]
    entry_count: int
    data_offset: int


class MatrixMarketReader:
    def can_read(self, content: Content, options: ReadOptions) -> bool:
        return bool(_BANNER_PATTERN.match(content))

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        with _prefix_format_errors():
            header = _parse_header(content)
            columns = _parse_entries(content, header)
            _check_entries(columns, header)
            if header.symmetry != "general":
                _check_symmetry(columns, header)
        return _MatrixSource(_add_mirrored_entries(columns, _MIRROR_FACTORS[header.symmetry]))


class _MatrixSource:
    def __init__(self, columns: list[Array]) -> None:
        self._columns = columns
        self.column_names = _COLUMN_NAMES[: len(columns)]
        # The names determine the roles, so no sample is required.
        self.sample: list[list[str]] = [[] for _ in columns]

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        return Table({request.label: self._columns[request.position] for request in requests}, _locate_entry)


def _locate_entry(index: int) -> str:
    return f"entry {index + 1:,}"


@contextmanager
def _prefix_format_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot be read as Matrix Market: {error}") from None


def _parse_header(content: Content) -> _MatrixHeader:
    signature = _BANNER_PATTERN.match(content)
    match = signature and _HEADER_PATTERN.match(content, signature.end())
    if match is None or len(banner := match[1].decode("latin-1").lower().split()) < 4:
        raise ValueError("the banner must name the object, the format, the field type and the symmetry")
    object_type, storage_format, field_type, symmetry = banner[:4]
    if (object_type, storage_format) != ("matrix", "coordinate") or field_type not in _VALUE_BUILDERS:
        raise ValueError(f"it must be a real matrix in coordinate format, got {' '.join(banner[:3])!r}")
    if symmetry not in _MIRROR_FACTORS:
        raise ValueError(f"the symmetry must be one of {', '.join(_MIRROR_FACTORS)}, got {symmetry!r}")
    sizes = match[2].split()
    if len(sizes) != 3 or not all(size.isdigit() for size in sizes):
        raise ValueError("the size line must have the numbers of rows, columns and entries")
    row_count, column_count, entry_count = map(int, sizes)
    return _MatrixHeader(field_type, symmetry, (row_count, column_count), entry_count, match.end())


def _parse_entries(content: Content, header: _MatrixHeader) -> list[Array]:
    factories = dict(enumerate([INTEGER_BUILDERS, INTEGER_BUILDERS, *_VALUE_BUILDERS[header.field_type]]))
    if columns := parse_regular_rows(content, header.data_offset, WHITESPACE, len(factories), factories):
        return list(columns.values())
    return _parse_entries_with_arrow(content, header.data_offset, len(factories))


def _parse_entries_with_arrow(content: Content, data_offset: int, column_count: int) -> list[Array]:
    """Parses what the native parser does not, such as indented lines and exponents."""
    if content.find(b"D", data_offset) >= 0 or content.find(b"d", data_offset) >= 0:
        content = content[:data_offset] + _FORTRAN_EXPONENT_PATTERN.sub(b"e", content[data_offset:])
    first_entry = _ENTRY_PATTERN.search(content, data_offset)
    if first_entry is None:
        return [np.empty(0, np.int32) for _ in range(column_count)]
    first_fields, header_line_count = first_entry[0].split(), content[:data_offset].count(b"\n")
    if len(first_fields) > column_count:
        raise ValueError(f"the banner declares entries of {column_count} fields, but entry 1 has {len(first_fields)}")
    header = Header(None, header_line_count + 1, [()] * column_count)
    if first_entry[0].rstrip(b"\r") == b" ".join(first_fields):
        # Searching the file for padding takes as long as parsing it. Padding in a later entry makes this parse fail.
        with suppress(ValueError):
            return _parse_text(NormalizedText(content, WHITESPACE, None, WHITESPACE), header, column_count)
    # Blank lines replace the header, which preserves the line numbers in errors.
    text = normalize_text(b"\n" * header_line_count + memoryview(content)[data_offset:], "utf-8", WHITESPACE)
    return _parse_text(text, header, column_count)


def _parse_text(text: NormalizedText, header: Header, column_count: int) -> list[Array]:
    # Values of every field type are parsed as floats, since some writers print integers as 4.0.
    float_positions = {_VALUE_POSITION} if column_count > _VALUE_POSITION else set()
    fields = parse_fields(text, header, range(column_count), float_positions, comments=False)
    with Table({}, _locate_entry).locate_errors():
        return [_convert_field(column, position in float_positions) for position, column in fields.items()]


def _convert_field(column: pa.ChunkedArray, is_float: bool) -> Array:
    if pa.types.is_large_string(column.type):
        data_type, expected = (pa.float32(), "a number") if is_float else (pa.int64(), "an integer")
        column = cast_text(column, data_type, lambda entry: f"{entry!r} is not {expected}")
    return to_numpy(column)


def _check_entries(columns: list[Array], header: _MatrixHeader) -> None:
    if len(columns[0]) != header.entry_count:
        raise ValueError(f"the header declares {header.entry_count:,} entries, got {len(columns[0]):,}")
    for name, indices, maximum in zip(_COLUMN_NAMES, columns, header.shape, strict=False):
        if len(indices) and not 1 <= int(indices.min()) <= int(indices.max()) <= maximum:
            index = int(((indices < 1) | (indices > maximum)).argmax())
            raise ValueError(
                f"{_locate_entry(index)}: the {name} must be between 1 and {maximum:,}, got {indices[index]:,}"
            )


def _check_symmetry(columns: list[Array], header: _MatrixHeader) -> None:
    """Raises unless mirroring the entries gives a matrix with the declared symmetry and no additional duplicates."""
    if header.shape[0] != header.shape[1]:
        raise ValueError(f"a {header.symmetry} matrix must be square, got {header.shape[0]:,} by {header.shape[1]:,}")
    rows, column_indices, *values = columns
    if header.symmetry == "skew-symmetric":
        is_invalid = (rows == column_indices) & (values[0] != 0 if values else True)
        if is_invalid.any():
            location = _locate_entry(int(is_invalid.argmax()))
            raise ValueError(f"{location}: the diagonal of a skew-symmetric matrix must be zero")
    # The specification stores the lower triangle, but some writers store either entry of each pair.
    if (is_upper := rows < column_indices).any() and (is_lower := rows > column_indices).any():
        upper_pairs = np.stack([rows[is_upper], column_indices[is_upper]], axis=1, dtype=np.int64)
        lower_pairs = np.stack([column_indices[is_lower], rows[is_lower]], axis=1, dtype=np.int64)
        is_mirrored = np.isin(upper_pairs.view("V16"), lower_pairs.view("V16"))
        if is_mirrored.any():
            location = _locate_entry(int(np.flatnonzero(is_upper)[is_mirrored.argmax()]))
            raise ValueError(
                f"{location}: a {header.symmetry} file must store one triangle, but it has both this entry and its "
                "transpose; if it stores the entire matrix, change the banner to general"
            )


def _add_mirrored_entries(columns: list[Array], factor: int | None) -> list[Array]:
    """Appends the transpose of each off-diagonal entry, with its value multiplied by `factor`."""
    if factor is None:
        return columns
    is_off_diagonal = columns[0] != columns[1]
    row_indices, column_indices, *values = (column[is_off_diagonal] for column in columns)
    mirrored = [column_indices, row_indices, *(factor * column for column in values)]
    return [np.concatenate(pair) for pair in zip(columns, mirrored, strict=True)]
