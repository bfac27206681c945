"""Reads the first sheet of a workbook by converting it to CSV, so that both formats follow the same rules."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from lasgd.data.entries import NoRatingsError
from lasgd.data.tables.table import ColumnRequest, Table, TableSource
from lasgd.io.decompression import check_decompressed_size, compute_size_limit, iterate_archive_chunks
from lasgd.io.delimited.reader import DelimitedReader
from lasgd.io.sources import Content, contains_bytes
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.extras import import_extra

_ZIP_SIGNATURE = b"PK\3\4"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# The name of a member of .xlsx and .xlsb archives, and the uncompressed media type in an .ods archive.
_WORKBOOK_MARKERS = (b"xl/workbook.", b"application/vnd.oasis.opendocument.spreadsheet")
# A spreadsheet stores 15 significant digits of a number.
_MIN_ROUNDED_NUMBER = 10**15
# calamine allocates every cell of a sheet's used range, up to a limit of its own. It aborts the process if that fails.
_BYTES_PER_CELL, _MAX_CELL_COUNT = 32, 10**8
# Captures the column and the row of a cell that has content in an .xlsx sheet.
_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*+>')
_MAX_CELL_TAG_BYTES = 256


class ExcelReader:
    def can_read(self, content: Content, options: ReadOptions) -> bool:
        if content[:4] == _ZIP_SIGNATURE:
            return any(contains_bytes(content, marker) for marker in _WORKBOOK_MARKERS)
        return content[:8] == _XLS_SIGNATURE

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        text, rounded_rows = _convert_to_csv(_load_first_sheet(content), options.text.decimal or ".")
        csv_options = options._replace(text=replace(options.text, sep=",", encoding="utf-8"))
        source = DelimitedReader().open_table(text, csv_options)
        return _RoundedSource(source, rounded_rows) if rounded_rows else source


class _RoundedSource:
    """Rejects a column with rounded numbers as ids. It can still be used as times, such as Unix nanoseconds."""

    def __init__(self, source: TableSource, rounded_rows: dict[int, int]) -> None:
        self._source, self._rounded_rows = source, rounded_rows
        self.column_names, self.sample = source.column_names, source.sample
        self.first_data_line = getattr(source, "first_data_line", None)

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        for request in requests:
            if request.column_type == "id" and request.position in self._rounded_rows:
                raise ValueError(
                    f"line {self._rounded_rows[request.position]:,}: a spreadsheet has rounded this {request.label} "
                    "id, since it is a number of more than 15 digits; export the ids as text from their source"
                )
        return self._source.decode_columns(requests)


def _load_first_sheet(content: Content) -> Any:
    """Returns the first visible worksheet, which is the first table that the spreadsheet program shows."""
    calamine = import_extra("python_calamine", "excel")
    if content[:4] == _ZIP_SIGNATURE:
        _check_archive(content)
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet and sheet.visible == calamine.SheetVisibleEnum.Visible:
                    return workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
    except (calamine.CalamineError, OSError) as error:
        raise ValueError(f"cannot be read as a workbook: {error}") from None
    raise ValueError("the workbook has no visible worksheet")


def _check_archive(content: Content) -> None:
    """Raises if the archive is corrupt or too large, or if the used range of a sheet is."""
    size_limit = compute_size_limit()
    for _, chunks in groupby(iterate_archive_chunks(content, "a workbook"), itemgetter(0)):
        if size_limit < _BYTES_PER_CELL * _MAX_CELL_COUNT:
            _check_used_range(map(itemgetter(1), chunks), size_limit)


def _check_used_range(chunks: Iterable[bytes], size_limit: int) -> None:
    row_count, column_count, text = 0, 0, b""
    for chunk in chunks:
        text = text[-_MAX_CELL_TAG_BYTES:] + chunk
        if cells := _CELL_PATTERN.findall(text):
            columns, rows = map(set, zip(*cells, strict=True))
            row_count = max(row_count, *map(int, rows))
            column_count = max(column_count, *map(_parse_column_number, columns))
    if _BYTES_PER_CELL * row_count * column_count > size_limit:
        raise ValueError(
            f"a sheet spans {row_count:,} rows and {column_count:,} columns, which exceeds the limit of "
            f"{size_limit // _BYTES_PER_CELL:,} cells; delete the cells outside the table, or save the sheet as CSV"
        )


def _parse_column_number(letters: bytes) -> int:
    """Returns 1 for A and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _convert_to_csv(sheet: Any, decimal: str) -> tuple[bytes, dict[int, int]]:
    """Returns one line for each row of `sheet`, and the first row with a rounded number in each column that has one."""
    if sheet.start is None:
        raise NoRatingsError(f"there are no ratings; the first sheet, {sheet.name!r}, is empty")
    rounded_rows: dict[int, int] = {}

    def format_cells(row_number: int, cells: list[Any]) -> Iterator[str]:
        for position, cell in enumerate(cells):
            if type(cell) not in (float, int):
                # A line break in a cell would make the line numbers in errors differ from the row numbers.
                yield str(cell).replace("\r", " ").replace("\n", " ")
                continue
            if abs(cell) >= _MIN_ROUNDED_NUMBER:
                rounded_rows.setdefault(position, row_number)
            yield str(int(cell)) if cell.is_integer() else str(cell).replace(".", decimal)

    # A sheet stores a repeated string once, so the text can be much larger than the decompressed workbook.
    size_limit, size = compute_size_limit(), 0
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(stream, lineterminator="\n")
    # The rows start at the first row of the sheet, and at the first column that is not empty.
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        size += writer.writerow(format_cells(row_number, cells) if cells.count("") < len(cells) else ())
        check_decompressed_size(size, size_limit)
    return stream.detach().getvalue(), rounded_rows
