"""Reads text in which each line has a user and then that user's items."""

import re

import numpy as np
lazy import pyarrow as pa

from lasgd.data.arrow import to_arrow, to_arrow_text
from lasgd.data.entries import NoRatingsError
from lasgd.data.tables.roles import find_named_column
from lasgd.data.tables.sample import is_number
from lasgd.data.tables.table import DecodedSource, Table, TableSource
from lasgd.io.delimited.dialect import TextOptions, normalize_text
from lasgd.io.delimited.text import Record
from lasgd.io.sources import read_content
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.files import FilePath
from lasgd.runtime.messages import Option, OptionError

# A list inside one field, or libFM's `index:value`.
_COMPOUND_FIELD_PATTERN = re.compile(r"\w*\d\w*(?:[ ,;|]+\w*\d\w*)+|\d+:-?[\d.]+")


def open_adjacency_file(path: FilePath, options: ReadOptions) -> TableSource:
    records = _read_records(path, options.text)
    first_fields = [fields[0].removesuffix(":") for _, fields in records]
    item_lists = [list(filter(None, fields[1:])) for _, fields in records]
    counts = np.array(list(map(len, item_lists)), np.int64)
    if not counts.any():
        raise NoRatingsError("there are no ratings; no line has an item")
    for (line, _), items in zip(records, item_lists, strict=True):
        if items and options.text.sep is None and _COMPOUND_FIELD_PATTERN.fullmatch(items[0]):
            raise OptionError(t"line {line:,}: {items[0]!r} may be one item or several; set {Option('sep')}")
    rows = np.arange(len(records)).repeat(counts)
    # In the LDA-C layout a line starts with its number of items, and the user is its number from 0.
    starts_with_counts = first_fields == counts.astype(str).tolist() and len(set(first_fields)) < len(records)
    if starts_with_counts:
        users = np.array([line - records[0].line for line, _ in records])[rows]
    else:
        users = pa.chunked_array([to_arrow_text(first_fields).take(to_arrow(rows))])
    columns = {"user": users, "item": pa.chunked_array([to_arrow_text([i for items in item_lists for i in items])])}
    return DecodedSource(Table(columns, lambda entry: f"line {records[rows[entry]].line:,}"))


def _read_records(path: FilePath, options: TextOptions) -> list[Record]:
    text = normalize_text(read_content(path), options.encoding, options.sep)
    records, comment_lines = [], set()
    for line, row in text.iterate_rows():
        if any(fields := text.split_row(row)):
            records.append(Record(line, fields))
            if row.startswith("#") and options.comments is not False:
                comment_lines.add(line)
    comments = [record for record in records if record.line in comment_lines]
    records = [record for record in records if record.line not in comment_lines]
    if options.comments is None and comments:
        # "# " starts a comment only among numeric user ids. The first record may be a header.
        has_text_ids = not all(is_number(fields[0].removesuffix(":")) for _, fields in records[1:] or records)
        if ambiguous := [line for line, fields in comments if has_text_ids or re.match(r"#\S", fields[0])]:
            raise OptionError(
                t"line {ambiguous[0]:,}: this may be a comment or an id that starts with #; "
                t"set {Option('comments', True)} or {Option('comments', False)}"
            )
    has_user_name = bool(records) and find_named_column("user", records[0].fields[:1]) is not None
    return records[1:] if options.header or (options.header is None and has_user_name) else records
