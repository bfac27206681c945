"""What a scorer type implements, and what it receives, to be stored in a model file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from lasgd.models.scorer import Scorer
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime.archive import Archive, ValueRange
from lasgd.runtime.arrays import Array
from lasgd.runtime.limits import MAX_IDS
from lasgd.solve.scaler import FLOAT32_MAX

FINITE = ValueRange(-FLOAT32_MAX, FLOAT32_MAX, "a parameter is not finite")
COUNTS = ValueRange(0, MAX_IDS, "a degree is negative")


@dataclass(frozen=True)
class StoredScorer:
    """One scorer's part of an open model file, and the parts that all scorers share.

    A `ValueError`, `KeyError` or `TypeError` that is raised while it is read reports the file as damaged.
    """

    archive: Archive
    header: Mapping[str, Any]
    prefix: str  # of the names of its arrays
    users: Vocabulary
    items: Vocabulary
    seen: SeenItems | None
    value_range: tuple[float, float]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.archive

    def read(self, name: str, dtype: DTypeLike, *shape: int | None, value_range: ValueRange | None = None) -> Array:
        """As `Archive.read`, for a name in the scorer's `get_arrays`."""
        return self.archive.read(self.prefix + name, dtype, *shape, value_range=value_range)

    def read_counts(self, name: str, length: int) -> Array:
        return self.read(name, np.int32, length, value_range=COUNTS)

    def select_nested(self, name: str) -> Self:
        """The scorer whose header is `header[name]`, and whose arrays come from `nest_arrays(name, ...)`."""
        return replace(self, header=self.header[name], prefix=f"{self.prefix}{name}/")


@dataclass(frozen=True)
class ScorerCodec[S: Scorer]:
    """Stores scorers of exactly `scorer_type`. Their arrays come from `Scorer.get_arrays`."""

    scorer_type: type[S]
    create_header: Callable[[S], dict[str, Any]]  # a JSON object
    read_scorer: Callable[[StoredScorer], S]


def serialize_fields(instance: object, keys: Mapping[str, str]) -> dict[str, Any]:
    """`keys` maps the keys of a JSON object to the fields that they store, so a field can be renamed safely."""
    return {key: getattr(instance, field) for key, field in keys.items()}


def parse_fields(stored: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """The inverse of `serialize_fields`, as keyword arguments."""
    return {field: tuple(stored[key]) if isinstance(stored[key], list) else stored[key] for key, field in keys.items()}
