"""Chooses the ratings of a test set."""

from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from lasgd.data import _split
from lasgd.data.pattern import SparsityPattern
from lasgd.runtime import options
from lasgd.runtime.arrays import Array, BoolArray, Int64Array
from lasgd.runtime.messages import Option, OptionError
from lasgd.runtime.seeds import derive_stream_key, draw_permutation
from lasgd.runtime.threads import choose_thread_count

SplitBy = Literal["random", "user", "time"]
_CHUNK_SIZE = 1 << 15


def check_split_options(fraction: float, seed: int, by: SplitBy) -> None:
    options.check_choice("by", by, get_args(SplitBy))
    options.check_integer("seed", seed, 0)
    if options.check_positive("test", fraction) >= 1:
        raise OptionError(
            t"{Option('test', bare=True)} is the fraction of ratings to hold out and must be below 1, got {fraction!r}"
        )


def sample_test_mask(pattern: SparsityPattern, fraction: float, seed: int, by: SplitBy) -> BoolArray:
    """Marks the entries that a split at random or by user puts in the test set."""
    entry_count = len(pattern.columns)
    if by == "user":
        offsets, quotas = pattern.row_offsets, _draw_row_quotas(pattern.row_degrees, fraction, seed)
        test_count = int(quotas.sum())
    else:
        # Each chunk contributes its proportion of the test set, so threads sample the chunks independently.
        test_count, boundaries = round(fraction * entry_count), [*range(0, entry_count, _CHUNK_SIZE), entry_count]
        offsets, totals = np.array(boundaries), [boundary * test_count // entry_count for boundary in boundaries]
        quotas = np.array([end - start for start, end in pairwise(totals)])
    _check_test_count(test_count, entry_count, fraction, by)
    mask = np.empty(entry_count, np.bool_)
    key = derive_stream_key(seed, "split")
    _split.sample_ranges(offsets, quotas, key, mask.view(np.uint8), choose_thread_count(entry_count))
    return mask


def find_test_start(times: Array, fraction: float) -> Any:
    """Returns the element of `times` such that the fraction at or after it is closest to `fraction`.

    Equal times are never separated: the items of one invoice would otherwise predict each other.
    """
    event_count = len(times)
    test_count = round(fraction * event_count)
    _check_test_count(test_count, event_count, fraction, "time")
    rank = event_count - test_count
    start = np.partition(times, rank)[rank]
    is_later = times > start
    earlier_count, later_count = np.count_nonzero(times < start), np.count_nonzero(is_later)
    if not earlier_count and not later_count:
        raise ValueError(f"a split by time requires different times, but all {event_count:,} ratings have the same")
    if later_count and (not earlier_count or test_count - later_count < rank - earlier_count):
        return times[is_later].min()
    return start


def _draw_row_quotas(degrees: Array, fraction: float, seed: int) -> Int64Array:
    """Rounds `fraction * degrees` at random without bias, but leaves each row one entry.

    This is systematic sampling over the shuffled rows, which also keeps the total within 1 of its expectation.
    """
    rows = np.flatnonzero(degrees > 1)
    rows = rows[draw_permutation(len(rows), derive_stream_key(seed, "split order"))]
    phase = derive_stream_key(seed, "split phase") % 2**32 / 2**32
    quotas = np.zeros(len(degrees), np.int64)
    totals = np.floor(fraction * degrees[rows].cumsum(dtype=np.int64) + phase)
    quotas[rows] = np.minimum(np.diff(totals, prepend=0), degrees[rows] - 1)
    return quotas


def _check_test_count(test_count: int, entry_count: int, fraction: float, by: SplitBy) -> None:
    if test_count in (0, entry_count):
        empty_set = "training" if test_count else "test"
        raise OptionError(
            t"{Option('test', float(fraction))} by {by} leaves the {empty_set} set of these "
            t"{entry_count:,} ratings empty"
        )
