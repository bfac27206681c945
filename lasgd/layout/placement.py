"""Decides which slot of the factor matrix holds each row (Gülcan, section 6.3)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lasgd.layout import _placement
from lasgd.layout.blocks import Blocks, Parts
from lasgd.runtime.arrays import Int32Array, Int64Array, compute_offsets, make_read_only

# Parts start at multiples of this, so that no two share a cache line of factors or of biases.
_SLOT_ALIGNMENT = 8

type Arrangement = Literal["id_order", "by_part", "first_seen"]


@dataclass(frozen=True, eq=False)
class Placement:
    """The memory locations of the row factors, or of the column factors, during a fit."""

    parts: Int32Array  # the part of each id
    slots: Int32Array  # the slot of each id
    slot_ids: Int32Array  # the id in each slot, or -1 for padding
    base_slots: Int64Array  # for each part, the slot to which the labels in its blocks are relative
    slot_offsets: Int64Array  # the ranges of slots that one thread touches first, one per part


class PlacementBuilder:
    """Builds a `Placement`. An id's label is its slot minus its part's base slot, or -1 until it is assigned.

    Every label is below `label_bound`.
    """

    def __init__(self, parts: Parts, arrangement: Arrangement) -> None:
        self.parts, self._arrangement = parts, arrangement
        id_count = len(parts.assignments)
        if arrangement == "id_order":
            self.labels, self.label_bound = parts.sorted_ids, id_count
            self._slot_offsets = np.arange(len(parts) + 1) * id_count // len(parts)
            self.base_slots = np.zeros(len(parts), np.int64)
        else:
            self.labels = (
                np.full(id_count, -1, np.int32) if arrangement == "first_seen" else parts.ranks[parts.sorted_ids]
            )
            self.label_bound = parts.max_size
            self._slot_offsets = compute_offsets(-(-np.diff(parts.offsets) // _SLOT_ALIGNMENT) * _SLOT_ALIGNMENT)
            self.base_slots = self._slot_offsets[:-1]

    def build(self, blocks: Blocks, by_column: bool, thread_count: int) -> Placement:
        """Assigns the remaining labels, and replaces this axis's ranks in `blocks` by labels."""
        parts = self.parts
        if self._arrangement != "by_part":
            _placement.relabel_entries(
                blocks.entries, blocks.offsets, by_column, parts.offsets, self.labels, thread_count
            )
        slots, slot_ids = np.empty(len(self.labels), np.int32), np.full(self._slot_offsets[-1], -1, np.int32)
        _placement.fill_slot_maps(
            parts.sorted_ids, parts.offsets, self.labels, self.base_slots, slots, slot_ids, thread_count
        )
        return Placement(
            make_read_only(parts.assignments),
            make_read_only(slots),
            make_read_only(slot_ids),
            make_read_only(self.base_slots),
            make_read_only(self._slot_offsets),
        )
