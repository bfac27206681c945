"""Stores a fit between epochs, so that it resumes to a bitwise identical result."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_checksum
from lasgd.models.contents import ModelContents
from lasgd.models.formats.id_arrays import get_id_arrays
from lasgd.models.history import Epoch
from lasgd.runtime.archive import ArchiveError, ArchiveType, check_condition, open_archive, write_archive
from lasgd.runtime.arrays import Array
from lasgd.runtime.files import FilePath, has_content
from lasgd.training.run import State, TrainingData

_FORMAT = 3
_ARCHIVE_TYPE = ArchiveType("checkpoint", "lasgd_checkpoint", _FORMAT)
CHECKPOINT_FILE = _ARCHIVE_TYPE.file_type


@dataclass
class LoopState:
    """The training loop's own state. The best epoch's number and run state are tracked only with `patience`."""

    epochs: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    best_state: State = field(default_factory=dict)


class Checkpoint:
    """The checkpoint file of the fit that `trainer_record`, `data` and `validation` identify."""

    def __init__(
        self, path: FilePath, trainer_record: dict[str, Any], data: TrainingData, validation: Ratings | None
    ) -> None:
        self._path = Path(path)
        fingerprints = {
            "ratings": _hash_ratings(data.shard),
            "validation": None if validation is None else _hash_ratings(RatingsShard(validation)),
            "start": None if data.start is None else _hash_model(data.start),
        }
        # The round trip turns tuples into lists, as they will be when the file is read.
        self._identity = json.loads(json.dumps({**trainer_record, "threads": None, **fingerprints}))

    def save(self, state: State, loop: LoopState) -> None:
        history = [asdict(epoch) for epoch in loop.epochs]
        header = {"format": _FORMAT, "identity": self._identity, "history": history, "best": loop.best_epoch}
        best_state = {f"best_{name}": array for name, array in loop.best_state.items()}
        write_archive(self._path, _ARCHIVE_TYPE, header, state | best_state)

    def exists(self) -> bool:
        return has_content(self._path)

    def load(self, template: State) -> tuple[State, LoopState]:
        """The stored arrays must have the dtypes and shapes of those in `template`."""
        with open_archive(self._path, _ARCHIVE_TYPE) as archive:
            header = archive.header
            if header["format"] != _FORMAT:
                raise ArchiveError(
                    f"{self._path} is the checkpoint of an earlier lasgd; delete it, or name another file"
                )
            if changed := [name for name, value in self._identity.items() if header["identity"].get(name) != value]:
                raise ArchiveError(
                    f"{self._path} is the checkpoint of another fit, which differs in: {', '.join(changed)}; "
                    "delete it, or name another file"
                )

            def read_state(prefix: str) -> State:
                return {
                    name: archive.read(prefix + name, array.dtype, *array.shape) for name, array in template.items()
                }

            epochs, best_epoch = [Epoch(**epoch) for epoch in header["history"]], header["best"]
            check_condition(0 <= best_epoch <= len(epochs), "its best epoch is not in its history")
            return read_state(""), LoopState(epochs, best_epoch, read_state("best_") if best_epoch else {})

    def delete(self) -> None:
        if CHECKPOINT_FILE.matches_file(self._path):
            self._path.resolve().unlink()


def _hash_ratings(shard: RatingsShard) -> str:
    id_arrays = (array for id_map in shard.id_maps for array in get_id_arrays(id_map, "").values())
    return _hash_arrays([np.array(compute_checksum(shard), np.uint64), *shard.degrees, *id_arrays])


def _hash_model(model: ModelContents) -> str:
    return _hash_arrays(array for scorer in model.scorers for array in scorer.get_arrays().values())


def _hash_arrays(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
