"""The interface through which every file format and data frame provides its columns."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
lazy import pyarrow as pa

from lasgd.data.arrow import to_arrow_mask, to_numpy
from lasgd.data.columns import Column, InvalidEntryError
from lasgd.data.ids.dictionary_column import DictionaryColumn
from lasgd.runtime.arrays import BoolArray
from lasgd.runtime.messages import OptionError

# The maximum number of rows in `TableSource.sample`.
SAMPLE_ROW_COUNT = 200

type ColumnType = Literal["id", "number", "time"]
# Formats the location in the source of the row with a given index, such as "line 12".
type RowLocator = Callable[[int], str]


class ColumnRequest(NamedTuple):
    """A column to decode. `label` is its key in `Table.columns` and its name in errors.

    A format without types of its own parses the column as `column_type`. A typed format can ignore that field.
    """

    label: str
    position: int
    column_type: ColumnType


@dataclass
class Table:
    """Decoded columns of equal length, keyed by label, with their rows in source order."""

    columns: dict[str, Column]
    locate_row: RowLocator

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Replaces the position in an `InvalidEntryError` by the location of that row in the source."""
        try:
            yield
        except InvalidEntryError as error:
            raise OptionError(t"{self.locate_row(error.position)}: {error.reason}") from None

    def filter_rows(self, mask: BoolArray | pa.ChunkedArray) -> None:
        """Keeps the rows that `mask` marks, and their locations. The columns must be from `as_table_column`."""
        locate_unfiltered_row, is_kept = self.locate_row, mask if isinstance(mask, np.ndarray) else to_numpy(mask)
        self.columns = {
            label: column[is_kept]
            if isinstance(column, np.ndarray | DictionaryColumn)
            else column.filter(to_arrow_mask(is_kept))
            for label, column in self.columns.items()
        }
        self.locate_row = lambda row: locate_unfiltered_row(int(np.flatnonzero(is_kept)[row]))


class TableSource(Protocol):
    """An opened file or data frame, whose columns are decoded on request.

    A source of text may also have a `first_data_line`, which errors about its columns then cite.
    """

    @property
    def column_names(self) -> Sequence[Hashable] | None:
        """The name of each column, or None if the source has no header."""

    @property
    def sample(self) -> Sequence[Sequence[str]]:
        """For each column, the text of its entries in up to `SAMPLE_ROW_COUNT` leading rows."""

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        """Returns the requested columns, in the order of `requests`. A missing entry is a null, NaN or ""."""


class DecodedSource:
    """A source whose columns are already decoded, and whose names determine their roles."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.column_names = list(table.columns)
        self.sample: list[list[str]] = [[] for _ in table.columns]

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        columns = {request.label: self._table.columns[self.column_names[request.position]] for request in requests}
        return Table(columns, self._table.locate_row)
