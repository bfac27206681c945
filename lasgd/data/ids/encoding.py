"""Encodes a column of ids as an `IdMap` and the index of each entry in it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lasgd.data.columns import IdColumn, as_ids, concatenate_ids
from lasgd.data.ids import _keys
from lasgd.data.ids.dictionary_column import DictionaryColumn
from lasgd.data.ids.id_map import IdMap, is_dense
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.runtime.limits import MAX_IDS, check_memory
from lasgd.runtime.threads import choose_thread_count
lazy from lasgd.data.ids.distinct import compute_sort_order, dictionary_encode, take_ids

# The memory per id of the id map, the lookup tables and the row offsets of `Ratings`.
_BYTES_PER_ID = 24


@dataclass(frozen=True, eq=False)
class EncodedIds:
    """A column of ids in which entry `i` has the index `table[keys[i] - minimum]` in the map `ids`.

    The keys are the caller's own integers where possible, which avoids a copy of the column.
    """

    ids: IdMap
    keys: Array
    minimum: int
    table: Int32Array

    @classmethod
    def from_id_map(cls, ids: IdMap) -> Self:
        """Encodes the column that lists each id of `ids` once, in order."""
        indices = np.arange(len(ids), dtype=np.int32)
        return cls(ids, indices, 0, indices)

    def with_keys(self, keys: Array) -> Self:
        """Returns the encoding of another column, whose `keys` index the same table."""
        return replace(self, keys=keys)

    def compute_indices(self, renumbering: Int32Array | None = None) -> Int32Array:
        """Returns the index of each entry, or `renumbering[index]` if `renumbering` is given."""
        table = self.table if renumbering is None else renumbering.take(self.table)
        return _keys.look_up_keys(self.keys, self.minimum, table, choose_thread_count(len(self.keys)))


def encode_ids(ids: IdColumn) -> EncodedIds:
    """Encodes a non-empty column from `as_ids`."""
    if isinstance(ids, np.ndarray):
        minimum, maximum = int(ids.min()), int(ids.max())
        if is_dense(minimum, maximum, len(ids)):
            return _encode_dense(ids, minimum, maximum)
    return _encode_hashed(ids)


def encode_jointly(*id_maps: IdMap) -> list[EncodedIds]:
    """Encodes the ids of each of `id_maps` against one map, which is their union."""
    encoded = encode_ids(concatenate_ids([id_map.storage for id_map in id_maps]))
    boundaries = np.cumsum([len(id_map) for id_map in id_maps[:-1]], dtype=int)
    return [encoded.with_keys(keys) for keys in np.split(encoded.keys, boundaries)]


def encode_indices(indices: Array, id_count: int) -> EncodedIds:
    """Encodes `indices` against the ids from 0 to `id_count - 1`, including those that do not occur."""
    if id_count > MAX_IDS:
        raise ValueError(f"{id_count:,} ids on one side exceed the limit of {MAX_IDS:,}")
    hint = "pass the rated cells to Ratings(users, items, values)"
    check_memory(id_count * _BYTES_PER_ID, f"{id_count:,} ids", hint)
    return EncodedIds(IdMap(np.arange(id_count)), as_ids(indices, "index"), 0, np.arange(id_count, dtype=np.int32))


def _encode_dense(keys: Array, minimum: int, maximum: int) -> EncodedIds:
    is_present = np.zeros(maximum - minimum + 1, np.bool_)
    _keys.mark_present(keys, minimum, is_present.view(np.uint8), choose_thread_count(len(keys)))
    distinct_ids = is_present.nonzero()[0]
    table = np.zeros(len(is_present), np.int32)
    table[distinct_ids] = np.arange(len(distinct_ids), dtype=np.int32)
    distinct_ids += minimum
    return EncodedIds(IdMap(distinct_ids), keys, minimum, table)


def _encode_hashed(ids: IdColumn) -> EncodedIds:
    keys, distinct_ids = (ids.codes, ids.entries) if isinstance(ids, DictionaryColumn) else dictionary_encode(ids)
    order = compute_sort_order(distinct_ids)
    table = np.empty(len(order), np.int32)
    table[order] = np.arange(len(order), dtype=np.int32)
    return EncodedIds(IdMap(take_ids(distinct_ids, order)), keys, 0, table)
