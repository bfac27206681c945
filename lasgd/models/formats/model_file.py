"""The model file: an .npz archive with a JSON header, as docs/files.md describes it.

Every key is spelled out here or in a codec, so that renaming a field in the source cannot change the file.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from lasgd.data.axes import AXIS_NAMES
from lasgd.models.contents import ModelContents
from lasgd.models.formats.codec import COUNTS, ScorerCodec, StoredScorer, parse_fields, serialize_fields
from lasgd.models.formats.factor_codec import FACTOR_CODEC
from lasgd.models.formats.id_arrays import get_id_arrays, read_id_map
from lasgd.models.formats.list_codecs import BLEND_CODEC, ITEM_ITEM_CODEC
from lasgd.models.history import Epoch, History
from lasgd.models.scorer import Scorer
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime.archive import (
    Archive,
    ArchiveError,
    ArchiveType,
    StreamedArray,
    ValueRange,
    check_condition,
    open_archive,
    write_archive,
)
from lasgd.runtime.arrays import Array, compute_offsets
from lasgd.runtime.files import FilePath

# The key is the "type" of a scorer in the header.
_CODECS: dict[str, ScorerCodec[Any]] = {
    "factors": FACTOR_CODEC,
    "item-item": ITEM_ITEM_CODEC,
    "blend": BLEND_CODEC,
}

_FORMAT = 2
_ARCHIVE_TYPE = ArchiveType("model", "lasgd", _FORMAT)
MODEL_FILE = _ARCHIVE_TYPE.file_type
_EPOCH_KEYS = {
    "number": "number",
    "seconds": "seconds",
    "train_rmse": "train_rmse",
    "validation_rmse": "validation_rmse",
    "validation_ndcg": "validation_ndcg",
    "lock_waits": "lock_waits",
    "spin_seconds": "spin_seconds",
}


def write_model(path: FilePath, model: ModelContents, seen_items: Array | StreamedArray | None) -> None:
    if seen_items is None and any(scorer.requires_seen_items for scorer in model.scorers):
        raise ValueError("this model scores from each user's seen items, so it cannot be saved with seen=False")
    scorer_headers = [_create_scorer_header(scorer) for scorer in model.scorers]
    header = {
        "format": _FORMAT,
        "lowest": model.value_range[0],
        "highest": model.value_range[1],
        "has_seen": seen_items is not None,
        "scorers": scorer_headers,
        "history": [serialize_fields(epoch, _EPOCH_KEYS) for epoch in model.history],
        "kept_epoch": model.history.kept,
        "trainer": model.trainer_record,
    }
    arrays: dict[str, Array | StreamedArray] = {}
    for vocabulary in model.vocabularies:
        arrays |= get_id_arrays(vocabulary.id_map, vocabulary.name) | {f"{vocabulary.name}_degrees": vocabulary.degrees}
    for index, scorer in enumerate(model.scorers):
        prefix = _get_prefix(index, scorer_headers[index]["type"])
        arrays |= {prefix + name: array for name, array in scorer.get_arrays().items()}
    if seen_items is not None:
        arrays["seen_items"] = seen_items
    write_archive(path, _ARCHIVE_TYPE, header, arrays)


def is_model_file(path: FilePath) -> bool:
    return MODEL_FILE.matches_file(Path(path))


def read_model(path: FilePath) -> ModelContents:
    with open_archive(path, _ARCHIVE_TYPE) as archive:
        header = archive.header
        users, items = (_read_vocabulary(archive, name) for name in AXIS_NAMES)
        value_range = float(header["lowest"]), float(header["highest"])
        check_condition(all(map(math.isfinite, value_range)), "a constant is not finite")
        seen = _read_seen_items(archive, users, items) if header["has_seen"] else None
        scorers = []
        for index, scorer_header in enumerate(_get_scorer_headers(header)):
            if (type_name := scorer_header["type"]) not in _CODECS:
                raise ArchiveError(f"{path} has a scorer of the unknown type {type_name!r}; upgrade lasgd")
            stored = StoredScorer(
                archive, scorer_header, _get_prefix(index, type_name), users, items, seen, value_range
            )
            scorers.append(scorer := _CODECS[type_name].read_scorer(stored))
            check_condition(seen is not None or not scorer.requires_seen_items, "the seen items are missing")
        check_condition(scorers, "there are no scorers")
        epochs = (Epoch(**parse_fields(epoch, _EPOCH_KEYS)) for epoch in header["history"])
        history = History(epochs, header["kept_epoch"])
        return ModelContents(users, items, seen, tuple(scorers), value_range, history, dict(header["trainer"]))


def _create_scorer_header(scorer: Scorer) -> dict[str, Any]:
    for type_name, codec in _CODECS.items():
        if type(scorer) is codec.scorer_type:
            return {"type": type_name} | codec.create_header(scorer)
    raise TypeError(f"a model file cannot store a scorer of type {type(scorer).__name__}")


def _get_scorer_headers(header: dict[str, Any]) -> list[dict[str, Any]]:
    if header["format"] == 1:
        # The keys of its one scorer are at the top level. Only an imported model has no history.
        return [header | {"type": "factors", "has_training_degrees": bool(header["history"])}]
    return list(header["scorers"])


def _get_prefix(index: int, type_name: str) -> str:
    """The factors that predict have the same member names in both formats."""
    return "" if (index, type_name) == (0, "factors") else f"scorer_{index}/"


def _read_vocabulary(archive: Archive, name: str) -> Vocabulary:
    id_map = read_id_map(archive, name)
    degrees = archive.read(f"{name}_degrees", np.int32, len(id_map), value_range=COUNTS)
    check_condition(degrees.any(), f"no {name} has ratings")
    return Vocabulary(name, id_map, degrees)


def _read_seen_items(archive: Archive, users: Vocabulary, items: Vocabulary) -> SeenItems:
    offsets, valid_items = compute_offsets(users.degrees), ValueRange(0, len(items) - 1, "a seen item does not exist")
    columns = archive.read("seen_items", np.int32, int(offsets[-1]), value_range=valid_items)
    return SeenItems(columns, columns[:0], offsets[:-1], users.degrees)
