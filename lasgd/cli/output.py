"""Streams tables of results as CSV or Parquet."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv
lazy import pyarrow.parquet as pq

from lasgd.cli.console import print_note
from lasgd.cli.inputs import check_output
from lasgd.data.arrow import to_arrow, to_arrow_text
from lasgd.data.columns import Column
from lasgd.io.delimited.dialect import RESULTS_HEADER_REGEX
from lasgd.runtime.file_types import CODECS, FileType
from lasgd.runtime.files import open_atomic
from lasgd.runtime.messages import escape_text
from lasgd.runtime.threads import choose_thread_count, map_in_threads
lazy from lasgd.io.formulas import escape_for_csv

_ROWS_PER_THREAD = 1 << 16
_CSV_FILE = FileType.from_signature("a CSV file of lasgd's predictions or lists", RESULTS_HEADER_REGEX)
_PARQUET_FILE = FileType(
    "a Parquet file of lasgd's predictions or lists",
    lambda stream: bool(re.fullmatch(RESULTS_HEADER_REGEX, _format_header(pq.read_schema(stream)))),
)
_OTHER_FORMAT_SUFFIXES = {
    ".arrow",
    ".feather",
    ".json",
    ".jsonl",
    ".mtx",
    ".ndjson",
    ".npy",
    ".npz",
    ".ods",
    ".xls",
    ".xlsx",
}


def check_results_output(arguments: Namespace) -> None:
    if (path := arguments.output) is None:
        return
    check_output(path, _get_file_type(path), arguments)
    if (suffix := _get_format_suffix(path)) in _OTHER_FORMAT_SUFFIXES:
        raise ValueError(f"{path}: cannot write a {suffix} file; name a .csv or .parquet file")


def write_tables(chunks: Iterable[Mapping[str, Column]], path: str | None, exact: bool) -> None:
    """There must be at least one chunk, and all must have the same columns, of NumPy numbers or Arrow text."""
    tables, escaped_count = map(_create_table, chunks), 0
    first = next(tables)
    file_type = _CSV_FILE if path is None else _get_file_type(path)
    with nullcontext(sys.stdout.buffer) if path is None else open_atomic(path, file_type) as stream:
        if file_type is _PARQUET_FILE:
            _write_parquet(chain([first], tables), first.schema, stream)
        else:
            stream.write(_format_header(first.schema))
            escaped_count = sum(_write_csv_rows(table, stream, exact) for table in chain([first], tables))
    if escaped_count:
        print_note(f"put an apostrophe before {escaped_count:,} ids that look like formulas; --exact disables this")


def _get_file_type(path: str) -> FileType:
    return _PARQUET_FILE if _get_format_suffix(path) == ".parquet" else _CSV_FILE


def _get_format_suffix(path: str) -> str:
    name = Path(path.lower())
    return Path(name.stem).suffix if name.suffix in CODECS else name.suffix


def _format_header(schema: pa.Schema) -> bytes:
    return f"{','.join(schema.names)}\n".encode()


def _create_table(columns: Mapping[str, Column]) -> pa.Table:
    arrays = [to_arrow(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def _write_parquet(tables: Iterator[pa.Table], schema: pa.Schema, stream: BinaryIO) -> None:
    # Scores rarely repeat, so dictionary encoding would only cost time for them.
    dictionary_columns = [field.name for field in schema if field.type != pa.float32()]
    with pq.ParquetWriter(stream, schema, use_dictionary=dictionary_columns) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv_rows(table: pa.Table, stream: BinaryIO, exact: bool) -> int:
    """Returns the number of ids that were escaped."""
    escaped_count, needs_quotes = 0, False
    for position, column in enumerate(table.columns):
        if column.type == pa.large_string():
            if stream.isatty():
                column = pa.chunked_array([to_arrow_text(list(map(escape_text, column.to_pylist())))])
            escaped, count, column_needs_quotes = escape_for_csv(column, exact)
            table = table.set_column(position, table.column_names[position], escaped)
            escaped_count, needs_quotes = escaped_count + count, needs_quotes or column_needs_quotes
    quoting_style = "needed" if needs_quotes else "none"
    options = csv.WriteOptions(include_header=False, quoting_style=quoting_style, batch_size=1 << 13)
    threads = choose_thread_count(len(table))
    for start in range(0, len(table), threads * _ROWS_PER_THREAD):
        slices = [table.slice(start + thread * _ROWS_PER_THREAD, _ROWS_PER_THREAD) for thread in range(threads)]
        stream.writelines(map_in_threads(partial(_format_csv, options=options), slices, threads))
    return escaped_count


def _format_csv(table: pa.Table, options: csv.WriteOptions) -> pa.Buffer:
    text = pa.BufferOutputStream()
    csv.write_csv(table, text, options)
    return text.getvalue()
