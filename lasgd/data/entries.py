"""Validated ratings in input order, which may contain duplicate pairs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from lasgd.data.columns import Column, IdColumn, as_ids, as_values, check_finite, concatenate_ids
from lasgd.data.tables.selection import ColumnLayout
from lasgd.data.times import as_times, concatenate_times
from lasgd.runtime.arrays import Array, Float32Array
from lasgd.runtime.messages import Option, OptionError


class NoRatingsError(ValueError):
    """A source contains no ratings. That is not an error in one shard of several."""


class EntryMetadata(NamedTuple):
    """What the table that the entries came from says about them."""

    layout: ColumnLayout | None = None
    time_error: OptionError | None = None  # why the table's times are not available
    is_quantity: bool = False  # the values are purchased quantities, where a negative one is a return
    has_event_weights: bool = False  # the values are the weights of event types, and never ratings
    is_random_part: bool = False  # a split at random or by user took other ratings from the same period


class Entries(NamedTuple):
    users: IdColumn
    items: IdColumn
    values: Float32Array | None
    times: Array | None
    metadata: EntryMetadata = EntryMetadata()

    @classmethod
    def from_columns(cls, users: Column, items: Column, values: Column | None, times: Column | None) -> Self:
        entries = cls(
            as_ids(users, "user"),
            as_ids(items, "item"),
            None if values is None else as_values(values),
            None if times is None else as_times(times),
        )
        columns = {"users": entries.users, "items": entries.items, "values": entries.values, "times": entries.times}
        lengths = {name: len(column) for name, column in columns.items() if column is not None}
        if len(set(lengths.values())) > 1:
            actual = ", ".join(f"{length:,} {name}" for name, length in lengths.items())
            raise ValueError(f"the columns must have the same length, got {actual}")
        check_nonempty(lengths["users"])
        if entries.values is not None:
            check_finite(entries.values)
        return entries

    def create_schema(self) -> Entries:
        """Entries without rows that have these dtypes and this metadata."""
        values, times = (None if column is None else column[:0].copy() for column in (self.values, self.times))
        return Entries(np.empty(0, np.int32), np.empty(0, np.int32), values, times, self.metadata)


def merge_metadata(shards: Mapping[str, Entries]) -> EntryMetadata:
    """Raises unless the `shards`, which are keyed by name, have the same roles and can be concatenated."""
    time_error = next((shard.metadata.time_error for shard in shards.values() if shard.metadata.time_error), None)
    (first_name, first), *others = shards.items()
    for name, shard in others:
        first_schema, schema = (_describe_schema(entries, time_error is None) for entries in (first, shard))
        if schema != first_schema:
            raise OptionError(
                t"{first_name} has {first_schema}, but {name} has {schema}; name the columns, or ignore one with "
                t"{Option('value', False)} or {Option('time', False)}"
            )
        if first.metadata.layout is not None and shard.metadata.layout is not None:
            first.metadata.layout.check_agreement(first_name, shard.metadata.layout, name)
    is_quantity = any(shard.metadata.is_quantity for shard in shards.values())
    return first.metadata._replace(time_error=time_error, is_quantity=is_quantity)


def concatenate_entries(shards: Sequence[Entries], metadata: EntryMetadata) -> Entries:
    if len(shards) == 1:
        return shards[0]
    values = [shard.values for shard in shards if shard.values is not None]
    times = [shard.times for shard in shards if shard.times is not None and metadata.time_error is None]
    return Entries(
        concatenate_ids([shard.users for shard in shards]),
        concatenate_ids([shard.items for shard in shards]),
        np.concatenate(values) if values else None,
        concatenate_times(times) if times else None,
        metadata,
    )


def check_nonempty(entry_count: int) -> None:
    if entry_count == 0:
        raise NoRatingsError("there are no ratings; at least one is required")


def _describe_schema(entries: Entries, with_times: bool) -> str:
    values = "no values" if entries.values is None else "values"
    values = "event weights" if entries.metadata.has_event_weights else values
    times = "no times" if entries.times is None else "dates" if entries.times.dtype.kind == "M" else "numeric times"
    return f"{values} and {times}" if with_times else values
