"""Merges the duplicates of each (user, item) pair into one rating."""

from typing import Literal, NamedTuple, Self

import numpy as np

from lasgd.data.entries import EntryMetadata
from lasgd.data.pattern import SparsityPattern
from lasgd.data.times import get_sort_keys
from lasgd.runtime.arrays import Array, BoolArray, Float32Array
from lasgd.runtime.messages import Option, warn_caller

DuplicatePolicy = Literal["last", "first", "sum", "mean", "max", "error"]
# The sum of 2**32 integers up to this magnitude is exact in float64.
_MAX_EXACT_TERM = 2**20


def compute_duplicate_mask(pattern: SparsityPattern) -> BoolArray:
    """Marks each entry that has the same pair as the previous entry."""
    is_duplicate = np.zeros(len(pattern.columns) + 1, np.bool_)
    is_duplicate[1:-1] = pattern.columns[1:] == pattern.columns[:-1]
    is_duplicate[pattern.row_offsets] = False
    return is_duplicate[:-1]


def get_default_policy(has_values: bool, metadata: EntryMetadata) -> DuplicatePolicy:
    return "last" if has_values and not (metadata.is_quantity or metadata.has_event_weights) else "sum"


def warn_about_duplicates(duplicate_count: int, policy: DuplicatePolicy, has_values: bool, has_times: bool) -> None:
    """Tells the caller, who has set no policy, that the default `policy` applies."""
    subject = "entry duplicates" if duplicate_count == 1 else "entries duplicate"
    effect = "sums its quantities" if has_values else "counts its events"
    if policy == "last":
        effect = f"keeps its latest rating by {'time' if has_times else 'position'}"
    warn_caller(
        t"{duplicate_count:,} {subject} a (user, item) pair; each pair {effect}. Set {Option('duplicates')} to choose"
    )


class DuplicateEvents(NamedTuple):
    """The unmerged entries of the pairs that occur more than once, sorted by pair, then time, then input position.

    Any other pair has one event, whose value and time are those of the pair.
    """

    positions: Array  # of each event's pair in the merged pattern
    values: Float32Array
    times: Array | None
    policy: DuplicatePolicy

    @classmethod
    def collect(cls, is_first: BoolArray, values: Float32Array, times: Array | None, policy: DuplicatePolicy) -> Self:
        """`is_first` marks the first entry of each pair, whose other entries follow it in input order."""
        members = np.flatnonzero(_mark_duplicated(is_first))
        # Merging lowers an entry's position by the number of duplicates up to it.
        positions = (members - np.cumsum(~is_first[members])).astype(np.min_scalar_type(len(values)))
        if times is not None:
            members = members[np.lexsort((get_sort_keys(times)[members], positions))]
        return cls(positions, values[members], None if times is None else times[members], policy)

    def select_events(self, mask: BoolArray) -> Self:
        if mask.all():
            return self
        # Indexing by an irregular mask mispredicts a branch per element, for each array.
        indices = np.flatnonzero(mask)
        times = None if self.times is None else self.times[indices]
        return self._replace(positions=self.positions[indices], values=self.values[indices], times=times)

    def select_pairs(self, mask: BoolArray) -> Self:
        """Returns the events of the pairs in `mask`, with positions among those pairs."""
        events = self.select_events(mask.take(self.positions))
        return events._replace(positions=(mask.cumsum(dtype=self.positions.dtype) - 1).take(events.positions))

    def drop_single_events(self) -> Self | None:
        """Returns the events of the pairs that still have several, or None if no pair has."""
        is_duplicated = _mark_duplicated(self._mark_first_events())
        return self.select_events(is_duplicated) if is_duplicated.any() else None

    def merge_into(self, values: Float32Array, times: Array | None) -> None:
        """Writes the merged value and time of each pair to its position."""
        offsets = np.flatnonzero(self._mark_first_events())
        pairs, sizes = self.positions[offsets], np.diff(offsets, append=len(self.values))
        selected = offsets if self.policy == "first" else offsets + sizes - 1
        if times is not None and self.times is not None:
            times[pairs] = self.times[selected]
        if self.policy in ("first", "last"):
            values[pairs] = self.values[selected]
            return
        terms = self.values.astype(np.float64)
        # Sorting by value makes a sum independent of the input order. A sum of small integers is exact without it.
        if not np.array_equal(self.values, np.rint(self.values).clip(-_MAX_EXACT_TERM, _MAX_EXACT_TERM)):
            terms = terms[np.lexsort((self.values, self.positions))]
        reduced = (np.maximum if self.policy == "max" else np.add).reduceat(terms, offsets)
        if self.policy == "sum" and np.abs(reduced).max(initial=0) > np.finfo(np.float32).max:
            raise ValueError("the sum of a duplicated pair's ratings is too large for float32; rescale them")
        values[pairs] = reduced / sizes if self.policy == "mean" else reduced

    def _mark_first_events(self) -> BoolArray:
        is_first = np.ones(len(self.positions), np.bool_)
        is_first[1:] = self.positions[1:] != self.positions[:-1]
        return is_first


def _mark_duplicated(is_first: BoolArray) -> BoolArray:
    """Marks every entry of the pairs that have several, given the first entry of each pair."""
    return ~(is_first & np.roll(is_first, -1))
