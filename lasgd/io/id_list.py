"""Reads a list of item ids: one on each line, or the item column of a table."""

import re

import pyarrow as pa

from lasgd.data.tables.missing import compute_missing_mask
from lasgd.data.tables.roles import find_named_column, has_role_names
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.tables.table import ColumnRequest
from lasgd.io.delimited.arrow_parser import parse_columns
from lasgd.io.delimited.dialect import TextOptions, convert_to_utf8, normalize_text
from lasgd.io.delimited.header import Header
from lasgd.io.delimited.text import WHITESPACE, NormalizedText, compute_line_number
from lasgd.io.sources import Content, read_content
from lasgd.runtime.files import FilePath
from lasgd.runtime.messages import OptionError

# No id contains this control character, so each line is one field.
_ABSENT_SEPARATOR = "\x1f"


def read_id_list(path: FilePath) -> pa.ChunkedArray:
    """Returns the ids in `path`, decoded like those of a ratings file. Blank ids are omitted."""
    try:
        return _parse_ids(read_content(path))
    except ValueError as error:
        raise OptionError(t"{path}: {error}") from None


def _parse_ids(content: Content) -> pa.ChunkedArray:
    try:
        content = convert_to_utf8(content, "utf-8")
    except OptionError:
        raise ValueError("the file is not UTF-8 text; save it as UTF-8, with one item id on each line") from None
    separator = _detect_table_separator(content)
    text = normalize_text(content, "utf-8", separator or _ABSENT_SEPARATOR)
    if separator is None:
        _reject_multiline_ids(text)
    first_record = next(text.iterate_records(), None)
    if first_record is None:
        return pa.chunked_array([], pa.large_string())
    line, names = first_record
    position = find_named_column("item", names)
    sample: list[tuple[str, ...]] = [()] * len(names)
    header = Header(None, line, sample) if position is None else Header(names, line + 1, sample, detects_headers=True)
    table = parse_columns(text, header, [ColumnRequest("item", position or 0, "id")], TextOptions(comments=False))
    if (is_blank := compute_missing_mask(table.columns["item"])) is not None:
        table.filter_rows(~is_blank)
    return table.columns["item"]


def _detect_table_separator(content: Content) -> str | None:
    """Returns the separator if the first line is the header of a table with one item column, and otherwise None."""
    first_line = re.search(rb"\S[^\r\n]*", content)
    try:
        text = normalize_text(first_line[0] if first_line else b"", "utf-8", None)
    except ValueError:
        return None
    names = next((fields for _, fields in text.iterate_records()), [])
    if len(names) < 2 or find_named_column("item", names) is None:
        return None
    # The ids "Book Club" and "Book, The" also contain the name of an item column.
    may_be_title = text.original_separator == WHITESPACE or b", " in text.content[:]
    return None if may_be_title and not has_role_names(names, ColumnSelection()) else text.original_separator


def _reject_multiline_ids(text: NormalizedText) -> None:
    if text.multiline_offsets:
        line = compute_line_number(text.content, text.multiline_offsets[0])
        raise ValueError(f"line {line:,}: a quote is not closed on its line; put one id on each line")
