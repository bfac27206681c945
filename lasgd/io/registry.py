"""Lists the file formats."""

from pathlib import Path

from lasgd.data.tables.table import TableSource
from lasgd.io.delimited.reader import DelimitedReader
from lasgd.io.excel import ExcelReader
from lasgd.io.json_lines import JsonLinesReader
from lasgd.io.matrix_market import MatrixMarketReader
from lasgd.io.netflix import NetflixReader
from lasgd.io.parquet import ParquetReader, is_parquet_path, open_parquet_path
from lasgd.io.sources import Content, read_content
from lasgd.io.table_reader import ReadOptions, TableReader
from lasgd.runtime.files import FilePath

# The first reader that recognizes a file reads it. Delimited text has no signature and accepts any file, so it is last.
TABLE_READERS: list[TableReader] = [
    ParquetReader(),
    ExcelReader(),
    MatrixMarketReader(),
    JsonLinesReader(),
    NetflixReader(),
    DelimitedReader(),
]


def open_file(path: FilePath, options: ReadOptions) -> TableSource:
    if is_parquet_path(path := Path(path)):
        return open_parquet_path(path, options.partition_root)
    return open_table(read_content(path), options)


def open_table(content: Content, options: ReadOptions) -> TableSource:
    reader = next(reader for reader in TABLE_READERS if reader.can_read(content, options))
    return reader.open_table(content, options)
