"""Stores an id map as members of an archive."""

import numpy as np
lazy import pyarrow.compute as pc

from lasgd.data.arrow import wrap_text_buffers
from lasgd.data.ids.id_map import IdMap
from lasgd.data.text import get_buffers
from lasgd.runtime.archive import Archive, check_condition
from lasgd.runtime.arrays import Array


def get_id_arrays(id_map: IdMap, prefix: str) -> dict[str, Array]:
    if isinstance(id_map.storage, np.ndarray):
        return {f"{prefix}_ids": id_map.storage}
    offsets, text = get_buffers(id_map.storage)
    return {f"{prefix}_id_starts": offsets, f"{prefix}_id_text": text}


def read_id_map(archive: Archive, prefix: str) -> IdMap:
    if f"{prefix}_ids" in archive:
        integers = archive.read(f"{prefix}_ids", np.int64, None)
        check_condition(len(integers) and np.all(integers[:-1] < integers[1:]), "the ids are not sorted")
        return IdMap(integers)
    offsets = archive.read(f"{prefix}_id_starts", np.int64, None)
    check_condition(len(offsets) > 1, "there are no ids")
    encoded = archive.read(f"{prefix}_id_text", np.uint8, None)
    text = wrap_text_buffers(offsets, encoded)
    text.validate(full=True)
    check_condition(pc.all(pc.less(text[:-1], text[1:]), min_count=0).as_py(), "the ids are not sorted")
    return IdMap(text)
