"""Redistributes the ranks' ratings, so that each rank owns a contiguous range of the grid's row parts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lasgd.data.axes import AXES
from lasgd.data.duplicates import DuplicatePolicy, get_default_policy, warn_about_duplicates
from lasgd.data.entries import Entries, EntryMetadata, NoRatingsError, merge_metadata
from lasgd.data.ids.encoding import EncodedIds, encode_ids, encode_jointly
from lasgd.data.ids.id_map import IdMap
from lasgd.data.ratings import Ratings
from lasgd.data.times import concatenate_times
from lasgd.layout.grid import choose_grid
from lasgd.layout.layout import GridPartition
from lasgd.layout.memory import trim_heap
from lasgd.layout.partition import partition_by_degree
from lasgd.mpi.communicator import Communicator
from lasgd.mpi.failures import mark_collective
from lasgd.mpi.shard import DistributedShard
from lasgd.runtime.arrays import Array, Float32Array, Int32Array, Int64Array, compute_offsets
from lasgd.runtime.messages import Option, OptionError
from lasgd.sgd.trainer import SGD


class Distribution(NamedTuple):
    shard: DistributedShard
    partition: GridPartition  # of the rows and columns of all ranks
    part_boundaries: Int64Array  # rank `r` owns the row parts from `part_boundaries[r]` to `part_boundaries[r + 1]`


@dataclass
class _IndexedEntries:
    """Entries with global indices. An exchange replaces one field at a time, which bounds the peak memory."""

    rows: Int32Array
    columns: Int32Array
    values: Float32Array | None
    times: Array | None


def redistribute_ratings(
    local_entries: list[Entries],
    duplicates: DuplicatePolicy | None,
    trainer: SGD,
    threads: int,
    communicator: Communicator,
) -> Distribution:
    """`local_entries` holds this rank's entries, if any, and is emptied so that their memory can be freed.

    Among duplicates without times, a higher rank's rating counts as later.
    """
    id_maps, entries, metadata = _index_entries(local_entries, communicator)
    layout, policy = trainer.layout, duplicates or get_default_policy(True, metadata)
    # The partition must count a duplicated pair once, and a rank can detect duplicates only when it has whole rows.
    # So a first exchange uses counts that include the duplicates.
    counts = [
        communicator.all_reduce(np.bincount(indices, minlength=len(id_map)).astype(np.int32))
        for indices, id_map in zip((entries.rows, entries.columns), id_maps, strict=True)
    ]
    entry_count, grid = int(counts[0].sum()), layout.grid or choose_grid(counts, trainer.factors)
    row_parts = partition_by_degree(counts, 0, grid, layout.partition, trainer.seed)
    row_ranks = _assign_ranks(row_parts, grid[0], counts[0], communicator.size)[row_parts]
    shard = _exchange_entries(entries, row_ranks, id_maps, policy, metadata, communicator)
    del entries
    if duplicates is None and shard.entry_count < entry_count and communicator.is_root:
        warn_about_duplicates(entry_count - shard.entry_count, policy, True, shard.ratings.times is not None)

    partition = layout._partition_ratings(shard, trainer.factors, trainer.seed, threads)
    part_ranks = _assign_ranks(partition.row_parts, partition.grid[0], shard.degrees[0], communicator.size)
    if not np.array_equal(row_ranks := part_ranks[partition.row_parts], shard.row_ranks):
        entries = _extract_entries(shard)
        del shard
        shard = _exchange_entries(entries, row_ranks, id_maps, policy, metadata, communicator)
        del entries
    # The heap would keep the memory of the exchange, which the plan cannot reuse.
    trim_heap()
    return Distribution(shard, partition, np.searchsorted(part_ranks, np.arange(communicator.size + 1)))


def _index_entries(
    local_entries: list[Entries], communicator: Communicator
) -> tuple[list[IdMap], _IndexedEntries, EntryMetadata]:
    """The global id maps, and this rank's entries as indices into them."""
    entries = local_entries.pop() if local_entries else None
    schemas = communicator.all_gather(entries and entries.create_schema())
    nonempty = {f"rank {rank}": schema for rank, schema in enumerate(schemas) if schema}
    with communicator.propagate_errors():
        if not nonempty:
            raise NoRatingsError("no rank has any ratings")
        metadata = merge_metadata(nonempty)
    id_maps, indices = [], []
    for axis in AXES:
        local = entries and encode_ids((entries.users, entries.items)[axis])
        rank_maps = communicator.all_gather(local and local.ids)
        merged = encode_jointly(*(id_map for id_map in rank_maps if id_map))
        id_maps.append(merged[0].ids)
        position = sum(map(bool, rank_maps[: communicator.rank]))
        indices.append(local.compute_indices(merged[position].compute_indices()) if local else np.empty(0, np.int32))
    # A rank without entries takes its empty columns from the schema of another.
    entries, times = entries or next(iter(nonempty.values())), None
    if entries.times is not None and metadata.time_error is None:
        # Concatenating with the other ranks' empty columns converts the times to their common dtype.
        times = concatenate_times([entries.times, *(s.times for s in nonempty.values() if s.times is not None)])
    return id_maps, _IndexedEntries(indices[0], indices[1], entries.values, times), metadata


def _assign_ranks(row_parts: Int32Array, part_count: int, degrees: Array, rank_count: int) -> Int32Array:
    """The rank of each row part, such that the ranks get equal numbers of nonempty parts."""
    is_nonempty = np.bincount(row_parts[degrees > 0], minlength=part_count) > 0
    if (nonempty_count := int(is_nonempty.sum())) < rank_count:
        error = OptionError(
            t"these ratings fill only {nonempty_count} row parts, which is too few for {rank_count} ranks; "
            t"use fewer ranks, or set {Option('grid')} to more row parts"
        )
        raise mark_collective(error)
    return np.array(np.maximum(is_nonempty.cumsum() - 1, 0) * rank_count // nonempty_count, np.int32)


def _exchange_entries(
    entries: _IndexedEntries,
    row_ranks: Int32Array,
    id_maps: list[IdMap],
    policy: DuplicatePolicy,
    metadata: EntryMetadata,
    communicator: Communicator,
) -> DistributedShard:
    """Sends each entry to the rank of its row, which orders what it receives by source rank."""
    rank, rank_count = communicator.rank, communicator.size
    targets = row_ranks.astype(np.min_scalar_type(rank_count))[entries.rows]
    counts = communicator.all_gather([np.count_nonzero(targets == target) for target in range(rank_count)])
    offsets = compute_offsets(np.array(counts)[:, rank])
    for name, column in vars(entries).items():
        if column is not None:
            received = np.empty(offsets[-1], column.dtype)
            for distance in range(rank_count):
                source, target = (rank - distance) % rank_count, (rank + distance) % rank_count
                received[offsets[source] : offsets[source + 1]] = communicator.shift(
                    column[targets == target], distance
                )
            setattr(entries, name, received)
    del targets

    is_local = row_ranks == rank
    rows = EncodedIds(id_maps[0].take(np.flatnonzero(is_local)), entries.rows, 0, is_local.cumsum(dtype=np.int32) - 1)
    with communicator.propagate_errors():
        columns = EncodedIds.from_id_map(id_maps[1]).with_keys(entries.columns)
        ratings = Ratings._from_encoded(rows, columns, entries.values, entries.times, policy, metadata)
    # A shard is never split by time.
    ratings._duplicate_events = None
    return DistributedShard(ratings, id_maps[0], row_ranks, communicator)


def _extract_entries(shard: DistributedShard) -> _IndexedEntries:
    pattern = shard.ratings._pattern
    rows = np.flatnonzero(shard.is_local_row).astype(np.int32).repeat(pattern.row_degrees)
    return _IndexedEntries(rows, pattern.columns, shard.ratings.values, None)
