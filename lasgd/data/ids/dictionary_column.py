"""A text column that stores each distinct entry once, so that it need not be hashed again."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
lazy import pyarrow as pa

from lasgd.data.arrow import take_rows
from lasgd.data.ids import _keys
from lasgd.runtime.arrays import Array, BoolArray, Int32Array
from lasgd.runtime.threads import choose_thread_count
lazy from lasgd.data.ids.distinct import dictionary_encode


class DictionaryColumn:
    """Row `i` is `entries[codes[i]]`. Unlike in Arrow's dictionary type, the entries are distinct and all are used."""

    # A dataclass would evaluate the annotations, and so import Arrow.
    def __init__(self, codes: Int32Array, entries: pa.LargeStringArray) -> None:
        self.codes, self.entries = codes, entries

    @classmethod
    def concatenate(cls, columns: Sequence[Self]) -> Self:
        new_codes, entries = dictionary_encode(pa.chunked_array([column.entries for column in columns]))
        tables = np.split(new_codes, np.cumsum([len(column.entries) for column in columns[:-1]], dtype=int))
        codes = [column.map_codes(table) for column, table in zip(columns, tables, strict=True)]
        return cls(np.concatenate(codes), entries)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, mask: BoolArray) -> Self:
        subset, is_used = type(self)(self.codes[mask], self.entries), np.zeros(len(self.entries), np.bool_)
        _keys.mark_present(subset.codes, 0, is_used.view(np.uint8), choose_thread_count(len(subset)))
        if is_used.all():
            return subset
        new_codes = np.cumsum(is_used, dtype=np.int32) - 1
        return type(self)(subset.map_codes(new_codes), take_rows(self.entries, np.flatnonzero(is_used)))

    def map_codes(self, table: Array) -> Array:
        """Returns `table[codes]`, where `table` has an element for each entry."""
        if table.dtype != np.int32:
            return table[self.codes]
        return _keys.look_up_keys(self.codes, 0, table, choose_thread_count(len(self)))


def get_entries(column: Any) -> Any:
    """Returns the distinct entries of a `DictionaryColumn` as a chunked array, and any other column unchanged."""
    return pa.chunked_array([column.entries]) if isinstance(column, DictionaryColumn) else column


def expand_column(column: Any) -> Any:
    """Returns the rows of a `DictionaryColumn` as plain text, and any other column unchanged."""
    return take_rows(get_entries(column), column.codes) if isinstance(column, DictionaryColumn) else column
