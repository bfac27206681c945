"""The checkpoint and the model file of a distributed fit. Only the root accesses them, in the single-machine format."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, override

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.models.contents import ModelContents
from lasgd.models.formats.model_file import write_model
from lasgd.mpi.shard import DistributedShard, merge_by_rank
from lasgd.runtime.archive import StreamedArray
from lasgd.runtime.arrays import Array
from lasgd.runtime.files import FilePath
from lasgd.training.checkpoint import Checkpoint, LoopState
from lasgd.training.run import State, TrainingData


class DistributedCheckpoint(Checkpoint):
    """Each rank's state has its own users, and the file has those of all ranks."""

    def __init__(
        self, path: FilePath, trainer_record: dict[str, Any], data: TrainingData, validation: Ratings | None
    ) -> None:
        super().__init__(path, trainer_record, data, validation)
        assert isinstance(data.shard, DistributedShard)
        self._shard, self._communicator = data.shard, data.shard.communicator

    @override
    def save(self, state: State, loop: LoopState) -> None:
        gathered = {name: self._shard.gather_rows_on_root(array) for name, array in _select_user_arrays(state).items()}
        with self._communicator.propagate_errors():
            if self._communicator.is_root:
                super().save(state | {name: array for name, array in gathered.items() if array is not None}, loop)

    @override
    def exists(self) -> bool:
        return self._communicator.all_gather(self._communicator.is_root and super().exists())[0]

    @override
    def load(self, template: State) -> tuple[State, LoopState]:
        row_ranks, by_rank = self._shard.row_ranks, None
        with self._communicator.propagate_errors():
            if self._communicator.is_root:
                user_templates = {
                    name: np.broadcast_to(array[0], (len(row_ranks), *array.shape[1:]))
                    for name, array in _select_user_arrays(template).items()
                }
                state, loop = super().load(template | user_templates)
                by_rank = [
                    (state | {name: state[name][row_ranks == rank] for name in user_templates}, replace(loop))
                    for rank in range(self._communicator.size)
                ]
        return self._communicator.scatter(by_rank)

    @override
    def delete(self) -> None:
        if self._communicator.is_root:
            super().delete()


def save_model(path: FilePath, model: ModelContents | None, shard: DistributedShard, with_seen_items: bool) -> None:
    """Only the root needs `model`. The seen items are streamed through it in chunks."""
    chunks = _stream_seen_items(shard) if with_seen_items else iter(())
    write_error = None
    try:
        if model is not None and shard.communicator.is_root:
            write_model(
                path, model, StreamedArray(np.dtype(np.int32), shard.entry_count, chunks) if with_seen_items else None
            )
    except OSError as error:
        write_error = error
    # This makes the other ranks send their chunks, and makes the root receive them even if it could not write.
    for _ in chunks:
        pass
    with shard.communicator.propagate_errors():
        if write_error is not None:
            raise write_error


def _select_user_arrays(state: State) -> State:
    return {name: array for name, array in state.items() if name.startswith("user_")}


def _stream_seen_items(shard: DistributedShard) -> Iterator[Array]:
    pattern, boundaries = shard.ratings._pattern, shard.split_for_transfer(shard.offsets[0])
    local_offsets = pattern.row_offsets[np.searchsorted(np.flatnonzero(shard.is_local_row), boundaries)]
    for (start, end), local_range in zip(pairwise(boundaries), pairwise(local_offsets), strict=True):
        if (by_rank := shard.communicator.gather_lazily(pattern.columns[slice(*local_range)])) is not None:
            yield merge_by_rank(by_rank, shard.row_ranks[start:end].repeat(shard.degrees[0][start:end]))
