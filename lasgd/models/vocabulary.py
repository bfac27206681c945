"""The users or the items that a model knows."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lasgd.data.columns import Column, as_ids, is_scalar
from lasgd.data.ids.id_map import IdMap
from lasgd.runtime.arrays import BoolArray, Int32Array, make_read_only
from lasgd.runtime.messages import Option, OptionError, escape_text


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Ids with their numbers of training ratings. An id of degree 0 has an index, but counts as unknown."""

    name: str  # "user" or "item", for messages
    id_map: IdMap
    degrees: Int32Array

    def __post_init__(self) -> None:
        make_read_only(self.degrees)

    def __len__(self) -> int:
        return len(self.degrees)

    def find_indices(self, ids: Column) -> Int32Array:
        """The index of each id, or of a single id, as an array; -1 for an unknown id."""
        if is_scalar(ids):
            index = self.id_map.find_index(ids, self.name)
            return np.array([index if self.degrees[index] else -1], np.int32)
        indices = self.id_map.find_indices(ids, self.name)
        # Scanning all degrees is cheaper than gathering them only for a long query.
        if 8 * len(indices) > len(self.degrees) and self._are_all_known:
            return indices
        return np.where(self.degrees[indices] > 0, indices, np.int32(-1))

    def find_known(self, ids: Column) -> Int32Array:
        """As `find_indices`, but raises `ValueError` for an unknown id."""
        indices = self.find_indices(ids)
        if len(indices) and indices[position := int(indices.argmin())] < 0:
            unknown_id = ids if is_scalar(ids) else as_ids(ids, self.name)[position]
            raise ValueError(f"the model has no ratings of the {self.name} {escape_text(unknown_id)}")
        return indices

    def create_mask(self, allow: Column | None, exclude: Column | None) -> BoolArray | None:
        """Marks the ids that are in `allow` and not in `exclude`. Returns None if neither is given."""
        if allow is None and exclude is None:
            return None
        # The extra last entry absorbs the index -1 of unknown ids.
        mask = np.full(len(self) + 1, allow is None)
        for ids, is_allowed in ((allow, True), (exclude, False)):
            if ids is not None:
                indices = self.find_indices(list(ids) if isinstance(ids, Set) else ids)
                # Such an `allow` gives empty lists, but such an `exclude` would have no visible effect.
                if not is_allowed and len(indices) and indices.max() < 0:
                    raise OptionError(
                        t"the model knows no {self.name} in {Option('exclude')} ({len(indices):,} given); "
                        t"check that the ids have the format of {self.name}_ids"
                    )
                mask[indices] = is_allowed
        return mask[:-1]

    @cached_property
    def _are_all_known(self) -> bool:
        return bool(self.degrees.all())
