"""Reads a Parquet file, or a directory of them with Hive partitions."""

import json
import os
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
lazy from urllib.parse import unquote

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from lasgd.data.arrow import to_arrow, to_arrow_text
from lasgd.data.columns import cast_text
from lasgd.data.entries import NoRatingsError
from lasgd.data.tables.event_weights import EVENT_TYPES_HINT
from lasgd.data.tables.table import SAMPLE_ROW_COUNT, ColumnRequest, Table, TableSource
from lasgd.io.arrow_sample import format_entries
from lasgd.io.sources import CHANGED_FILE_MESSAGE, Content, contains_bytes
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.limits import check_memory
from lasgd.runtime.threads import choose_thread_count, map_in_threads

_SIGNATURE = b"PAR1"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# The directories of these table formats retain the files of deleted rows, which only their logs identify.
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
# Without a buffer size, Arrow reads an entire column chunk to decode its first page.
_SAMPLE_BUFFER_BYTES = 1 << 16
# Decoding all columns of a file of this uncompressed size is faster than reopening it for the sample and the columns.
_MAX_PRELOAD_BYTES = 1 << 16


class ParquetReader:
    """Reads Parquet that is already in memory, because it was compressed or came from a pipe."""

    def can_read(self, content: Content, options: ReadOptions) -> bool:
        # A text file can start with the signature too, but contains no zero byte.
        return content[:4] == _SIGNATURE and contains_bytes(content, b"\0")

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        return _ParquetSource([_Fragment(content, "", {})])


def is_parquet_path(path: Path) -> bool:
    """Returns whether `path` is a directory or a complete Parquet file, of which only some columns need be read."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb", buffering=0) as stream:
        if stream.read(4) != _SIGNATURE or stream.seek(0, os.SEEK_END) < 12:
            return False
        # The zero is the high byte of the length of the footer.
        stream.seek(-5, os.SEEK_END)
        return stream.read() == b"\0" + _SIGNATURE


def open_parquet_path(path: Path, partition_root: Path | None = None) -> TableSource:
    """The partition keys are those below `partition_root`, which defaults to `path` itself."""

    def open_fragment(file_path: Path) -> _Fragment:
        if file_path == path and partition_root is None:
            return _Fragment(path, "", {})
        partitions = _parse_partitions(file_path.absolute().relative_to(partition_root or path.absolute()))
        return _Fragment(file_path, "" if file_path == path else str(file_path.relative_to(path)), partitions)

    fragments = list(map(open_fragment, _iterate_data_files(path) if path.is_dir() else [path]))
    if not fragments:
        raise ValueError("the directory contains no Parquet files")
    return _ParquetSource(fragments)


def _iterate_data_files(directory: Path) -> Iterator[Path]:
    """Yields the files below `directory` in name order, except hidden files and markers such as _SUCCESS."""
    for path in sorted(directory.iterdir()):
        if path.name in _TRANSACTION_LOGS:
            raise ValueError(
                f"the directory is a {_TRANSACTION_LOGS[path.name]} table, whose files can contain deleted rows; "
                "export it as plain Parquet"
            )
        is_marker = path.name.startswith("_") and "=" not in path.name
        if not (is_marker or path.name.startswith(".") or path.suffix == ".crc"):
            yield from _iterate_data_files(path) if path.is_dir() else [path]


class _Fragment:
    """One file. Its columns are those that it stores, then a named pandas RangeIndex, then its partition keys."""

    def __init__(self, source: Path | Content, name: str, partitions: dict[str, str]) -> None:
        self._source, self.name, self.partitions = source, name, partitions
        with self._open() as file:
            self._metadata, schema = file.metadata, file.schema_arrow
            self._stored_names: list[str] = schema.names
            self._preloaded_table = file.read(use_threads=False) if _should_preload(self._metadata) else None
        self.row_count: int = self._metadata.num_rows
        if len(set(self._stored_names)) < len(self._stored_names):
            raise self.create_error(f"the columns must have different names, got {self._stored_names}")
        self._ranges = _parse_range_indexes(schema, self.row_count)
        self.column_names = list(dict.fromkeys([*self._stored_names, *self._ranges, *self.partitions]))

    def create_error(self, reason: str) -> ValueError:
        return ValueError(f"{self.name}: {reason}" if self.name else reason)

    def read_sample(self, row_count: int) -> dict[str, list[str]]:
        with self._convert_errors():
            if (batch := self._read_first_batch(row_count)) is None:
                raise OSError("the row groups are empty")
        return {
            name: format_entries(
                batch.column(name) if name in self._stored_names else self._create_column(name, len(batch))
            )
            for name in self.column_names
        }

    def read_columns(self, names: Sequence[str]) -> list[pa.ChunkedArray]:
        if missing_names := [name for name in names if name not in self.column_names]:
            raise self.create_error(f"the column {missing_names[0]!r} is missing, but other files have it")
        # Arrow's own thread pool would ignore the thread limits, and inherit the affinity of a pinned thread.
        threads = choose_thread_count(self.row_count // 8)
        stored_names = [name for name in names if name in self._stored_names]
        groups = [[name] for name in stored_names] if threads > 1 else [stored_names]
        columns = ChainMap(*map_in_threads(self._read_stored_columns, groups, threads))
        return [
            columns[name] if name in columns else pa.chunked_array([self._create_column(name, self.row_count)])
            for name in names
        ]

    def _read_first_batch(self, row_count: int) -> pa.RecordBatch | None:
        if self._preloaded_table is not None:
            return next(iter(self._preloaded_table.to_reader(row_count)), None)
        with self._open(_SAMPLE_BUFFER_BYTES) as file:
            return next(file.iter_batches(row_count, use_threads=False), None)

    def _read_stored_columns(self, names: list[str]) -> dict[str, pa.ChunkedArray]:
        if (table := self._preloaded_table) is None:
            with self._open() as file:
                table, is_unchanged = file.read(names, use_threads=False), file.metadata.equals(self._metadata)
            if not is_unchanged:
                raise self.create_error(CHANGED_FILE_MESSAGE)
        columns = {name: table.column(name) for name in names}
        with self._convert_errors():
            for column in columns.values():
                if pa.types.is_dictionary(column.type):
                    # The reader does not check that the indices are in range.
                    column.validate(full=True)
            if table.num_rows != self.row_count:
                raise OSError(f"the footer declares {self.row_count:,} rows, got {table.num_rows:,}")
        return columns

    def _create_column(self, name: str, row_count: int) -> pa.Array:
        """Returns the first `row_count` entries of a column that the file does not store."""
        if name in self._ranges:
            index = self._ranges[name][:row_count]
            return to_arrow(np.arange(index.start, index.stop, index.step))
        if self.partitions[name] == _NULL_PARTITION:
            return pa.nulls(row_count, pa.large_string())
        return pa.repeat(to_arrow_text([self.partitions[name]])[0], row_count)

    @contextmanager
    def _open(self, buffer_size: int = 0) -> Iterator[pq.ParquetFile]:
        source = self._source
        stream = pa.OSFile(os.fsencode(source)) if isinstance(source, Path) else pa.BufferReader(source)
        with stream, self._convert_errors():
            # INT96 times outside the years 1677 to 2262 silently overflow in nanoseconds, the default unit.
            yield pq.ParquetFile(
                stream,
                buffer_size=buffer_size,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            raise self.create_error(f"cannot be read as Parquet: {' '.join(str(error).split())}") from None


def _should_preload(metadata: pq.FileMetaData) -> bool:
    if metadata.num_row_groups != 1:
        return False
    group = metadata.row_group(0)
    # Run-length encoding stores any number of equal values in a few bytes.
    return bool(max(group.total_byte_size, 8 * group.num_rows * group.num_columns) <= _MAX_PRELOAD_BYTES)


def _parse_partitions(relative_path: Path) -> dict[str, str]:
    """Returns the text of each `key=value` directory name. Arrow's type inference would read 007 as 7."""
    pairs = (name.split("=", 1) for name in relative_path.parent.parts if "=" in name)
    return {unquote(key, errors="strict"): unquote(value, errors="strict") for key, value in pairs}


def _parse_range_indexes(schema: pa.Schema, row_count: int) -> dict[str, range]:
    """Returns each named RangeIndex, which pandas stores only in the metadata."""
    try:
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
            if isinstance(index, dict) and index["name"] is not None
        }
        # The metadata outlives a filter or a partitioning of the table, and then describes other rows.
        return {name: index for name, index in ranges.items() if len(index) == row_count}
    except KeyError, TypeError, ValueError, OverflowError:
        return {}


class _ParquetSource:
    def __init__(self, fragments: list[_Fragment]) -> None:
        self._fragments = [fragment for fragment in fragments if fragment.row_count]
        if not self._fragments:
            raise NoRatingsError("there are no ratings; the table has no rows")
        self.column_names = list(dict.fromkeys(name for fragment in self._fragments for name in fragment.column_names))
        if not self.column_names:
            raise ValueError("the table has no columns")
        self.sample: list[list[str]] = [[] for _ in self.column_names]
        for fragment in self._fragments:
            if not (remaining_count := SAMPLE_ROW_COUNT - len(self.sample[0])):
                break
            sample = fragment.read_sample(remaining_count)
            empty_entries = [""] * max(map(len, sample.values()), default=0)
            for name, entries in zip(self.column_names, self.sample, strict=True):
                entries += sample.get(name, empty_entries)

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        file_names = [fragment.name for fragment in self._fragments]
        row_offsets = [0, *accumulate(fragment.row_count for fragment in self._fragments)]
        # A small file can encode any number of equal rows.
        check_memory(4 * len(requests) * row_offsets[-1], f"{row_offsets[-1]:,} rows", "read a subset of the rows")

        def locate_row(row: int) -> str:
            index = bisect_right(row_offsets, row) - 1
            return f"row {row - row_offsets[index] + 1:,}" + (f" of {file_names[index]}" if file_names[index] else "")

        names = [self.column_names[request.position] for request in requests]
        fragment_columns = [fragment.read_columns(names) for fragment in self._fragments]
        table = Table({}, locate_row)
        for request, name, *columns in zip(requests, names, *fragment_columns, strict=True):
            column = _concatenate_columns(name, columns)
            is_partition_text = name in self._fragments[0].partitions and column.type == pa.large_string()
            if request.column_type == "number" and is_partition_text:
                with table.locate_errors():
                    column = cast_text(
                        column,
                        pa.float32(),
                        lambda entry: t"the partition value {entry!r} is not a number; correct it{EVENT_TYPES_HINT}",
                    )
            table.columns[request.label] = column
        return table


def _concatenate_columns(name: str, columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenates one column of several files. Different types are widened if that changes no entry."""
    data_types = list(dict.fromkeys(column.type for column in columns))
    if len(data_types) > 1:
        try:
            columns = [_decode_column(column) for column in columns]
            schemas = [pa.schema([(name, column.type)]) for column in columns]
            common_type = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            columns = [column.cast(common_type) for column in columns]
        except pa.ArrowException:
            raise ValueError(
                f"the column {name!r} has incompatible types in different files: {', '.join(map(str, data_types))}"
            ) from None
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _decode_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Removes the dictionary and string view encodings, which Arrow does not unify with plain types."""
    is_dictionary = pa.types.is_dictionary(column.type)
    value_type = column.type.value_type if is_dictionary else column.type
    value_type = pa.large_string() if value_type == pa.string_view() else value_type
    if is_dictionary:
        column = column.cast(pa.dictionary(column.type.index_type, value_type))
    return column.cast(value_type)
