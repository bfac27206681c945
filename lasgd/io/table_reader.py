"""The interface that each file format implements."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from lasgd.data.tables.ratings_table import MissingValue
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.tables.table import TableSource
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.sources import Content

# How a file arranges its ratings, where the content cannot show that.
Format = Literal["auto", "wide", "adjacency"]


class ReadOptions(NamedTuple):
    """The caller's options. A reader assigns no roles, and uses `selection` only to recognize a header."""

    selection: ColumnSelection
    text: TextOptions
    format: Format = "auto"
    missing_value: MissingValue = None
    # The directories below this one may name partition keys. It is the common parent of several shards.
    partition_root: Path | None = None


class TableReader(Protocol):
    """One file format. To add a format, implement this protocol and list the reader in `registry.TABLE_READERS`."""

    def can_read(self, content: Content, options: ReadOptions) -> bool:
        """Returns whether the decompressed `content` has this format. It should be fast and import no library."""

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        """Returns the table in `content`. Raises `ValueError` if it is invalid, or `NoRatingsError` if it is empty."""
