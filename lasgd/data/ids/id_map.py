"""Maps ids to indices.

Ids are compared as text: 7, 7.0 and "7" are the same id, and "007" is a different one. Indices follow the sort order
of the ids, so they do not depend on the order of the input.
"""

from bisect import bisect_left
from functools import cached_property
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data import _arrow
from lasgd.data.arrow import take_rows, to_arrow, to_numpy
from lasgd.data.columns import Column, IdColumn, as_ids, as_text
from lasgd.data.ids import _keys
from lasgd.data.text import get_buffers, parse_canonical_integers
from lasgd.runtime.arrays import Array, BoolArray, Int32Array, Int64Array, make_read_only
from lasgd.runtime.limits import MAX_IDS
from lasgd.runtime.threads import choose_thread_count

_MIN_IDS_PER_DECODED_ID = 1 << 10


class IdMap:
    """Distinct ids in sorted order, stored as int64 if all are canonical integers, and otherwise as Arrow text."""

    def __init__(self, ids: Int64Array | pa.LargeStringArray) -> None:
        self.storage = make_read_only(ids) if isinstance(ids, np.ndarray) else ids

    def __len__(self) -> int:
        return len(self.storage)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.storage,)

    @property
    def is_text(self) -> bool:
        return not isinstance(self.storage, np.ndarray)

    @cached_property
    def array(self) -> Array:
        """The ids as int64 or as `str` objects."""
        if isinstance(self.storage, np.ndarray):
            return self.storage
        return make_read_only(to_numpy(self.storage))

    def get_ids(self, indices: Int32Array) -> Array:
        """Returns the ids at `indices`, as in `array`. The result for an index of -1 is arbitrary."""
        # Decoding millions of text ids takes much longer than a query, so a few are decoded alone.
        if self.is_text and indices.size * _MIN_IDS_PER_DECODED_ID < len(self) and "array" not in vars(self):
            return _arrow.decode_strings(*self._text_buffers, indices.ravel()).reshape(indices.shape)
        return self.array.take(indices)

    def take(self, indices: Array) -> IdMap:
        """Returns the ids at `indices`, which must be in sorted order. Text stays text, even if all are integers."""
        return IdMap(take_rows(self.storage, indices))

    def locate(self, ids: Array | pa.LargeStringArray) -> tuple[Array, BoolArray]:
        """Returns the insertion position of each of `ids`, which have the stored type, and whether it is present."""
        if isinstance(self.storage, np.ndarray):
            positions = self.storage.searchsorted(ids)
            return positions, self.storage.take(positions, mode="clip") == ids
        positions, is_present = np.empty(len(ids), np.int64), np.empty(len(ids), np.bool_)
        _keys.locate_text(*self._text_buffers, *get_buffers(ids), positions, is_present.view(np.uint8))
        return positions, is_present

    def find_indices(self, column: Column, noun: str) -> Int32Array:
        """Returns the index of each id in `column`, or -1 for an unknown id. `noun` names the ids in errors."""
        if column is self.storage:
            return np.arange(len(self), dtype=np.int32)
        ids = as_ids(column, noun)
        # Only a large query amortizes building a lookup table, or hashing every stored id.
        is_large_query = len(ids) * 32 >= len(self)
        if isinstance(ids, np.ndarray):
            if (is_large_query or "_lookup_table" in vars(self)) and self._lookup_table is not None:
                return _keys.look_up_keys(ids, self.array[0], self._lookup_table, choose_thread_count(len(ids)))
            if not self.is_text:
                return self._search_sorted(ids)
        return self._find_as_text(ids, is_large_query)

    def find_index(self, query_id: Column, noun: str) -> int:
        """Like `find_indices`, for one id. Servers call this per request, so the stored type has a fast path."""
        if type(query_id) is (str if self.is_text else int) or (type(query_id) is np.int64 and not self.is_text):
            index = bisect_left(self._sequence, query_id)
            return index if index < len(self) and self._sequence[index] == query_id else -1
        return int(self.find_indices([query_id], noun)[0])

    @cached_property
    def _text_buffers(self) -> tuple[Int64Array, Array]:
        return get_buffers(self.storage)

    @cached_property
    def _sequence(self) -> Any:
        """The ids as a sequence whose elements are Python objects, which `bisect` compares fastest."""
        return self.array if self.is_text else self.array.data

    @cached_property
    def _lookup_table(self) -> Int32Array | None:
        """The index of every integer from the minimum id to the maximum id, or None if the ids are not dense."""
        if self.is_text or not is_dense(int(self.array[0]), int(self.array[-1]), 2 * len(self)):
            return None
        table = np.full(self.array[-1] - self.array[0] + 1, -1, np.int32)
        table[self.array - self.array[0]] = np.arange(len(self), dtype=np.int32)
        return table

    def _find_as_text(self, ids: IdColumn, is_large_query: bool) -> Int32Array:
        text = as_text(ids)
        if is_large_query:
            unknown_index = to_arrow(np.array([-1], np.int32))[0]
            return to_numpy(pc.index_in(text, as_text(self.storage)).fill_null(unknown_index))
        if self.is_text:
            return self._search_sorted(text.combine_chunks())
        numbers = np.zeros(len(text), np.int64)
        is_integer = parse_canonical_integers(text.combine_chunks(), numbers)
        return np.where(is_integer, self._search_sorted(numbers), np.int32(-1))

    def _search_sorted(self, ids: Array | pa.LargeStringArray) -> Int32Array:
        positions, is_present = self.locate(ids)
        return np.where(is_present, positions, -1).astype(np.int32)


def is_dense(minimum: int, maximum: int, lookup_count: int) -> bool:
    """Returns whether `lookup_count` lookups justify the memory of a table from `minimum` to `maximum`."""
    return maximum - minimum < min(max(2 * lookup_count, min(64 * lookup_count + 4096, 1 << 22)), MAX_IDS)
