"""Adds ids to an `IdMap`, and inserts their rows into the arrays that the map indexes."""

import numpy as np
lazy import pyarrow as pa

from lasgd.data.copy_ranges import CopyRanges
from lasgd.data.ids.encoding import EncodedIds, encode_jointly
from lasgd.data.ids.id_map import IdMap
from lasgd.runtime.arrays import Array


class IdMapExtension:
    """The union `ids` of the maps `old` and `added`.

    For each added id, `indices` has its index in `ids`, and `old_indices` has its index in `old`, or -1 if it is new.
    """

    def __init__(self, old: IdMap, added: IdMap) -> None:
        if old.is_text != added.is_text:
            # Integers sort in a different order as text, so the old ids may be permuted.
            encoded_old, encoded_added = encode_jointly(old, added)
            self.ids = encoded_old.ids
            self.indices = encoded_added.compute_indices()
            self.old_indices = old.find_indices(added.storage, "id")
            self._ranges = CopyRanges.from_indices(encoded_old.compute_indices())
            return
        positions, is_known = old.locate(added.storage)
        self.old_indices = np.where(is_known, positions, -1).astype(np.int32)
        self.indices = (positions + (~is_known).cumsum() - ~is_known).astype(np.int32)
        self._ranges = CopyRanges.from_insertions(positions[~is_known], len(old))
        self.ids = self._merge_maps(old, added, len(old) + len(self._ranges.lengths) - 1)

    def extend_array(self, array: Array, added: Array) -> Array:
        """Merges `array`, with a row per old id, and `added`, with a row per added id. Added rows take precedence."""
        return self._merge_rows(array, added, len(self.ids))

    def encode_old_ids(self) -> EncodedIds:
        """Encodes, against `ids`, the column that lists each old id once, in order."""
        source_offsets, target_offsets, lengths = self._ranges
        shifts = (target_offsets - source_offsets).astype(np.int32).repeat(lengths)
        return EncodedIds.from_id_map(self.ids).with_keys(np.arange(len(shifts), dtype=np.int32) + shifts)

    def _merge_rows(self, array: Array, added: Array, id_count: int) -> Array:
        merged = np.empty((id_count, *array.shape[1:]), array.dtype)
        self._ranges.copy(array, merged)
        merged[self.indices] = added
        return merged

    def _merge_maps(self, old: IdMap, added: IdMap, id_count: int) -> IdMap:
        if id_count == len(old):
            return old
        if not old.is_text:
            return IdMap(self._merge_rows(old.array, added.array, id_count))
        order = self._merge_rows(np.arange(len(old)), len(old) + np.arange(len(added)), id_count)
        return IdMap(pa.concat_arrays([old.storage, added.storage])).take(order)
