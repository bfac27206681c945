"""Defines the methods whose recommendation lists are compared: lasgd's trainers, the tuned peers and baselines."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lasgd
from benchmarks.list_splits import Metrics, Split
from lasgd.runtime.arrays import Array
from lasgd.runtime.file_types import FileType
from lasgd.runtime.files import check_writable, open_atomic
from peers import ease, irspack

type Settings = dict[str, Any]

_CACHE_FILE = FileType.from_signature("a cache of peer results", rb'\{\s*"peer results": ')
# A fraction of the training period.
_POPULARITY_HALF_LIFE = 0.06


class Peer(NamedTuple):
    compute_scores: Callable[[Split, int, Settings], Array]  # takes the split, the thread count and one of `grid`
    grid: Sequence[Settings]


def _create_irspack_peer(class_name: str, parameter_names: Sequence[str], grid: Sequence[Sequence[float]]) -> Peer:
    def compute_scores(split: Split, threads: int, settings: Settings) -> Array:
        return irspack.compute_scores(class_name, split.seen, split.test_users, threads, **settings)

    return Peer(compute_scores, [dict(zip(parameter_names, values, strict=True)) for values in grid])


def compute_recent_popularity(split: Split) -> Array:
    """Return each item's number of training events, with weights that decay exponentially with their age."""
    assert split.times is not None
    times = split.times[~split.is_test].astype(float)
    weights = np.exp2((times - times.max()) / np.ptp(times) / _POPULARITY_HALF_LIFE)
    return np.bincount(split.items[~split.is_test], weights, split.seen.shape[1])


def compute_own_counts(split: Split) -> Array:
    """Return each test user's number of training events with each item, plus a fraction that breaks ties."""
    popularity = compute_recent_popularity(split)
    counts = split.count_events(~split.is_test)[split.test_users].toarray()
    return np.asarray(counts + popularity / (popularity.max() + 1))


TRAINER_NAMES = ("ImplicitALS", "ItemItem", "Recommender")
BASELINES: dict[str, Callable[[Split], Array]] = {
    "popularity": lambda split: split.seen.getnnz(axis=0),
    "recent-popularity": compute_recent_popularity,
    "own-counts": compute_own_counts,
}
# The settings were selected from wider searches on the same test sets, which favors the peers.
PEERS = {
    "RP3beta": _create_irspack_peer(
        "RP3betaRecommender",
        ["beta", "top_k", "normalize_weight"],
        [
            (0, 100, True),
            (0.1, 300, True),
            (0, 3000, False),
            (0.25, 1500, False),
            (0.3, 200, False),
            (0.5, 300, False),
        ],
    ),
    "iALS": _create_irspack_peer(
        "IALSRecommender",
        ["n_components", "alpha0", "reg", "nu"],
        [
            *[(32, 0.03, 2, 0), (32, 0.05, 10, 0), (32, 1, 12, 0)],
            *[(32, 0.02, 0.4, 0.5), (32, 0.1, 0.3, 0.5), (32, 0.3, 0.2, 0.5), (32, 0.5, 0.3, 0.5), (32, 1, 0.15, 0.5)],
            *[(256, 0.03, 1.8, 0), (256, 0.05, 10, 0), (256, 0.01, 0.08, 0.5), (256, 0.03, 0.2, 0.5)],
        ],
    ),
    "EASE": Peer(
        lambda split, _, settings: ease.compute_scores(split.seen, split.test_users, **settings),
        [{"penalty": penalty} for penalty in (15, 50, 250, 800)],
    ),
}


@dataclass
class Evaluator:
    """Evaluates methods by name. It stores the result of each peer setting in `cache_path`, unless that is None."""

    threads: int
    cache_path: Path | None = None
    max_setting_count: int | None = None

    def __post_init__(self) -> None:
        self._cache: dict[str, Sequence[float]] = {}
        if self.cache_path is not None:
            check_writable(self.cache_path, _CACHE_FILE)
            if self.cache_path.exists() and (content := self.cache_path.read_bytes()):
                self._cache = json.loads(content)["peer results"]

    def evaluate_method(self, name: str, split: Split) -> Metrics:
        """Return the metrics of the method `name`. Those of a peer are for its setting with the maximum NDCG."""
        if name in BASELINES:
            return split.evaluate_scores(BASELINES[name](split))
        if name in TRAINER_NAMES:
            return split.evaluate_model(getattr(lasgd, name)().fit(split.train))
        grid = PEERS[name].grid[: self.max_setting_count]
        return max((self._evaluate_peer(name, settings, split) for settings in grid), key=lambda metrics: metrics.ndcg)

    def _evaluate_peer(self, name: str, settings: Settings, split: Split) -> Metrics:
        key = f"split {split.compute_checksum():08x}, {name}, {settings}"
        if key not in self._cache:
            self._cache[key] = split.evaluate_scores(PEERS[name].compute_scores(split, self.threads, settings))
            if self.cache_path is not None:
                with open_atomic(self.cache_path, _CACHE_FILE) as stream:
                    stream.write(json.dumps({"peer results": self._cache}, indent=1).encode())
        return Metrics(*self._cache[key])
