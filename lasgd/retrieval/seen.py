"""The items that each user has in the training data, which recommendations exclude."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lasgd.data.copy_ranges import CopyRanges
from lasgd.data.ids.encoding import EncodedIds
from lasgd.data.ids.extension import IdMapExtension
from lasgd.data.ids.id_map import IdMap
from lasgd.data.pattern import SparsityPattern
from lasgd.retrieval._seen import SeenView
from lasgd.runtime.arrays import Array, BoolArray, Int32Array, Int64Array, compute_offsets
from lasgd.runtime.threads import choose_thread_count


@dataclass(frozen=True, eq=False)
class SeenItems:
    """User `u` has `counts[u]` sorted items, starting at `offsets[u]` in the concatenation of `base` and `appended`.

    Fold-in only appends, so it never copies `base`, the largest array of most models. After items have been folded
    in, `base_index_map` is a sorted array that maps the item indices in `base` to the current ones.
    """

    base: Int32Array
    appended: Int32Array
    offsets: Int64Array
    counts: Int32Array
    base_index_map: Int32Array | None = None

    @classmethod
    def from_pattern(cls, pattern: SparsityPattern) -> Self:
        return cls(pattern.columns, pattern.columns[:0], pattern.row_offsets[:-1], pattern.row_degrees)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.base, self.appended, self.offsets, self.counts, self.base_index_map)

    @cached_property
    def view(self) -> SeenView:
        """The form that the search kernel reads."""
        return SeenView(self.base, self.appended, self.offsets, self.counts, self.base_index_map)

    def concatenate_items(self) -> Int32Array:
        """The items of all users, in the order of the users."""
        return self._gather(slice(None))[1] if len(self.appended) or self.base_index_map is not None else self.base

    def to_pattern(self, item_count: int, users: Array | slice = slice(None)) -> SparsityPattern:
        """A pattern with one row for each of `users`."""
        return SparsityPattern(*self._gather(users), item_count)

    def contains(self, users: Array, items: Array) -> BoolArray:
        """Whether each user has the item that it is paired with. A pair with the unknown index -1 is absent."""
        mask = np.empty(len(users), np.bool_)
        users, items = (np.ascontiguousarray(indices, np.int32) for indices in (users, items))
        self.view.mark_pairs(users, items, mask.view(np.uint8), choose_thread_count(len(mask)))
        return mask

    def with_users(self, extension: IdMapExtension, lists: SparsityPattern, counts: Int32Array) -> SeenItems:
        """`lists` has a row for each added or refreshed user, and `counts` an entry for every user."""
        return self._append(lists, extension.extend_array(self.offsets, self._compute_new_offsets(lists)), counts)

    def with_items(
        self, extension: IdMapExtension, users: Int32Array, items: Int32Array, counts: Int32Array
    ) -> SeenItems:
        """Adds the new pairs of `users` and `items`, where `items` are indices into the extended id map."""
        old_items = extension.encode_old_ids()
        index_map = old_items.compute_indices()
        # Integer ids that became text can sort differently, and then every list must be sorted again.
        changed = np.unique(users) if (index_map[1:] > index_map[:-1]).all() else np.arange(len(counts))
        lists = self.to_pattern(len(index_map), changed)
        lists = lists.reindex(EncodedIds.from_id_map(IdMap(changed.astype(np.int64))), old_items)
        lists = lists.insert_cells(changed.searchsorted(users).astype(np.int32), items)
        if len(changed) == len(counts):
            return SeenItems.from_pattern(lists)
        offsets = self.offsets.copy()
        offsets[changed] = self._compute_new_offsets(lists)
        base_index_map = index_map if self.base_index_map is None else index_map[self.base_index_map]
        reindexed = replace(self, appended=index_map[self.appended], base_index_map=base_index_map)
        return reindexed._append(lists, offsets, counts)

    def _compute_new_offsets(self, lists: SparsityPattern) -> Int64Array:
        return lists.row_offsets[:-1] + (len(self.base) + len(self.appended))

    def _append(self, lists: SparsityPattern, offsets: Int64Array, counts: Int32Array) -> SeenItems:
        seen = replace(self, appended=np.concatenate((self.appended, lists.columns)), offsets=offsets, counts=counts)
        # Compaction bounds the memory that replaced lists occupy.
        needs_compaction = len(seen.appended) > len(seen.base) // 4
        return SeenItems.from_pattern(seen.to_pattern(lists.column_count)) if needs_compaction else seen

    def _gather(self, users: Array | slice) -> tuple[Int64Array, Int32Array]:
        sources, counts = self.offsets[users], self.counts[users].astype(np.int64)
        offsets, is_appended = compute_offsets(counts), sources >= len(self.base)
        items = np.zeros(offsets[-1], np.int32)
        CopyRanges(sources, offsets[:-1], counts * ~is_appended).copy(self.base, items)
        if self.base_index_map is not None:
            items = self.base_index_map[items]
        CopyRanges(sources - len(self.base), offsets[:-1], counts * is_appended).copy(self.appended, items)
        return offsets, items
