"""Splits the public data sets into training and test events, and scores recommendation lists on the test events."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
lazy import pandas as pd

import lasgd
from benchmarks.public_data import FILE_NAMES, draw_test_mask, read_archive, read_columns
from lasgd.runtime.arrays import Array, BoolArray

LIST_LENGTH = 20
_MAX_USER_COUNT = 3000


class Metrics(NamedTuple):
    recall: float
    ndcg: float


@dataclass(frozen=True)
class Split:
    """Events with integer ids from 0, and the rules of their test."""

    users: Array
    items: Array
    is_test: BoolArray
    times: Array | None = None
    include_seen: bool = False  # whether a user's training items can be recommended and relevant
    max_user_count: int | None = _MAX_USER_COUNT

    @cached_property
    def train(self) -> lasgd.Ratings:
        times = None if self.times is None else self.times[~self.is_test]
        return lasgd.Ratings(self.users[~self.is_test], self.items[~self.is_test], times=times, duplicates="sum")

    @cached_property
    def seen(self) -> Any:
        """The 0/1 matrix of the training pairs."""
        return self.count_events(~self.is_test).sign()

    @cached_property
    def relevant(self) -> Any:
        """The 0/1 matrix of the test pairs that count as hits. By time, items without a training event do not."""
        mask = self.is_test
        if self.times is not None:
            mask = mask & np.isin(self.items, self.items[~self.is_test])
        pairs = self.count_events(mask).sign()
        return pairs if self.include_seen else pairs > self.seen

    @cached_property
    def test_users(self) -> Array:
        """A sorted sample of the users who have both a training event and a relevant item."""
        users = np.intersect1d(self.seen.nonzero()[0], self.relevant.nonzero()[0])
        return np.sort(np.random.default_rng(1).choice(users, len(users[: self.max_user_count]), replace=False))

    def count_events(self, mask: BoolArray) -> Any:
        """Return the users x items matrix of the number of events that `mask` selects."""
        shape, coordinates = (self.users.max() + 1, self.items.max() + 1), (self.users[mask], self.items[mask])
        return scipy.sparse.csr_matrix((np.ones(mask.sum(), np.float32), coordinates), shape)

    def compute_checksum(self) -> int:
        return zlib.crc32(np.concatenate([self.users, self.items, self.is_test, self.test_users], dtype=np.int64))

    def evaluate_model(self, model: lasgd.Model) -> Metrics:
        lists = model.recommend(self.test_users, LIST_LENGTH, include_seen=self.include_seen)[0]
        return self.evaluate_lists(np.ma.filled(lists, -1))

    def evaluate_scores(self, scores: Array) -> Metrics:
        """Evaluate the top items of `scores`, which has one row for each of `test_users`, or one row for all."""
        costs = -np.broadcast_to(scores, (len(self.test_users), self.seen.shape[1])).astype(np.float32, order="C")
        if not self.include_seen:
            costs[self.seen[self.test_users].nonzero()] = np.inf
        top_items = np.argpartition(costs, LIST_LENGTH)[:, :LIST_LENGTH]
        order = np.argsort(np.take_along_axis(costs, top_items, 1))
        return self.evaluate_lists(np.take_along_axis(top_items, order, 1))

    def evaluate_lists(self, lists: Array) -> Metrics:
        """Evaluate one list of items for each of `test_users`, in which -1 pads a short list."""
        hits = self.relevant[self.test_users[:, None], lists].toarray() * (lists >= 0)
        relevant_counts = self.relevant.getnnz(axis=1)[self.test_users]
        discounts = 1 / np.log2(np.arange(LIST_LENGTH) + 2)
        ideal_gains = discounts.cumsum()[np.minimum(relevant_counts, LIST_LENGTH) - 1]
        return Metrics(float(np.mean(hits.sum(1) / relevant_counts)), float(np.mean(hits @ discounts / ideal_gains)))


def load_random_split(directory: Path, name: str) -> Split:
    """Hold out a random fifth of the distinct pairs."""
    users, items, *_ = read_columns(directory, name)
    # The other files already have indices. The numbering of the users determines their sample.
    if name != "citeulike-a" and not FILE_NAMES[name].endswith(".npz"):
        users, items = pd.DataFrame(np.transpose(_encode_ids(users, items))).drop_duplicates().to_numpy().T
    return Split(users, items, draw_test_mask(len(users)))


def load_published_split(directory: Path, name: str) -> Split:
    """Read train.npz and test.npz, and test all users."""
    train, test = (read_archive(directory / name / f"{subset}.npz") for subset in ("train", "test"))
    users, items = np.hstack([train, test])
    return Split(users, items, np.arange(len(users)) >= len(train[0]), max_user_count=None)


def load_time_split(directory: Path, name: str, *, include_seen: bool = False) -> Split:
    """Hold out the events from the 80th percentile of the times."""
    users, items, *_, times = read_columns(directory, name, with_times=True)
    return Split(*_encode_ids(users, items), times >= np.quantile(times, 0.8), times, include_seen)


def _encode_ids(users: Array, items: Array) -> tuple[Array, Array]:
    """Number the ids in order of first occurrence."""
    return pd.factorize(users)[0], pd.factorize(items)[0]
