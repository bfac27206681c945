"""Defines a benchmark job, and the workload that it is timed on."""

import math
import re
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

import lasgd
from harness.data import Triples, split_triples
from harness.timing import Action, Measurement, measure_interleaved, measure_seconds
from peers.cornac import Cornac
from peers.libmf import Libmf

_MIN_MEASUREMENT_SECONDS = 0.03
# Idle OpenMP and BLAS threads spin briefly, which would slow the library that runs next.
_COOLDOWN_SECONDS = 0.02
_MAX_SMALL_RATING_COUNT = 1_000_000


@dataclass
class Workload:
    """One input, and the objects that the jobs derive from it."""

    triples: Triples
    threads: int
    directory: Path  # for temporary files
    job_pattern: str = ""  # a regular expression that selects jobs by name

    def is_selected(self, job_name: str) -> bool:
        return re.search(self.job_pattern, job_name) is not None

    @property
    def is_small(self) -> bool:
        return len(self.triples[2]) <= _MAX_SMALL_RATING_COUNT

    @property
    def train_triples(self) -> Triples:
        return split_triples(self.triples)[0]

    @property
    def test_triples(self) -> Triples:
        return split_triples(self.triples)[1]

    @cached_property
    def train(self) -> lasgd.Ratings:
        return lasgd.Ratings(*self.train_triples)

    @cached_property
    def train_events(self) -> lasgd.Ratings:
        return lasgd.Ratings(*self.train_triples[:2])

    @cached_property
    def test(self) -> lasgd.Ratings:
        return lasgd.Ratings(*self.test_triples)

    @cached_property
    def libmf(self) -> Libmf:
        return Libmf(self.train_triples, self.threads)

    @cached_property
    def cornac(self) -> Cornac:
        return Cornac(self.train_triples, self.threads)


class Comparison(NamedTuple):
    """The median seconds per query of lasgd and of the fastest peer."""

    lasgd_seconds: float
    peer_name: str
    peer_seconds: float

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.lasgd_seconds


class Job(NamedTuple):
    """One task, with measurements that perform it in lasgd and in each peer and return the seconds taken."""

    name: str
    measure_lasgd: Measurement
    peer_measurements: Mapping[str, Measurement]
    is_lower_bound: bool = False  # whether the peer is a lower bound on the time of any implementation
    query_count: int = 1  # the reported seconds are divided by this

    @classmethod
    def from_actions(
        cls, name: str, lasgd_action: Action, peer_actions: Mapping[str, Action], is_lower_bound: bool = False
    ) -> Self:
        peer_measurements = {peer_name: create_timer(action) for peer_name, action in peer_actions.items()}
        return cls(name, create_timer(lasgd_action), peer_measurements, is_lower_bound)

    def compare_with_peers(self, repetitions: int, timeout: float = math.inf) -> Comparison:
        """Time lasgd and the peers, interleaved. No repetition but the first begins after `timeout` seconds."""
        seconds = measure_interleaved({"lasgd": self.measure_lasgd, **self.peer_measurements}, repetitions, timeout)
        lasgd_seconds = seconds.pop("lasgd")
        fastest_peer = min(seconds, key=seconds.__getitem__)
        return Comparison(lasgd_seconds / self.query_count, fastest_peer, seconds[fastest_peer] / self.query_count)


def create_timer(action: Action) -> Measurement:
    return partial(measure_median_seconds, action)


def measure_median_seconds(action: Action) -> float:
    """Repeat `action` for at least `_MIN_MEASUREMENT_SECONDS`, and return its median duration."""
    time.sleep(_COOLDOWN_SECONDS)
    deadline, durations = time.perf_counter() + _MIN_MEASUREMENT_SECONDS, [measure_seconds(action)]
    while time.perf_counter() < deadline:
        durations.append(measure_seconds(action))
    return statistics.median(durations)
