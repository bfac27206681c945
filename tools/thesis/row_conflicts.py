"""Finds cache lines that share a DRAM bank or row by timing pairs of loads, as in DRAMA (Pessl et al., 2016).

A bank has one row buffer, so overlapping loads from two of its rows are served one after the other: a row conflict.
The search needs no physical addresses, so it also works in a virtual machine whose host scatters the 4 KB pages.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lasgd.layout.ordering import _row_buffer
from lasgd.runtime.arrays import Array

# Takes line indices with a last axis of length 2 and a number of passes, and returns the nanoseconds of each pair.
type PairTimer = Callable[[Array, int], Array]

LINES_PER_PAGE = 64
# On Zen 3, a conflict delays a pair by 30 to 45 ns, and other pairs are delayed by less than 15 ns.
MIN_CONFLICT_NANOSECONDS = 20
# The control of a pair is taken from another target, so one target is too few.
MIN_TARGET_COUNT = 2
PASS_COUNT = 128
# The number of passes of each stage of the search, and the number of candidates per target that it keeps.
_SEARCH_STAGES = ((4, 512), (16, 32), (PASS_COUNT, 1))
_ROUNDS_PER_PASS = 3
# Keeps the lines of a pair beyond the reach of the adjacent-line prefetcher.
_MIN_LINE_DISTANCE = 16


class RowConflicts(NamedTuple):
    """Target lines, each with a line in another row of its bank, and a mask of its page's lines that share its row."""

    targets: Array
    conflicting_lines: Array
    same_row_mask: Array


def time_pairs(chunks: Array, pairs: Array, pass_count: int, *, is_dependent: bool = False) -> Array:
    """Return the nanoseconds that two loads from DRAM take, for each of `pairs`."""
    flat_pairs = np.ascontiguousarray(pairs.reshape(-1, 2), np.uint32)
    nanoseconds = np.empty((pass_count, len(flat_pairs), _ROUNDS_PER_PASS), np.float32)
    # Short passes over all pairs spread transient load evenly, and activate no DRAM row at a high rate.
    for pass_nanoseconds in nanoseconds:
        _row_buffer.time_load_pairs(chunks, flat_pairs, is_dependent, pass_nanoseconds)
    # A pass's first round fills the TLB. Refreshes and other traffic only add time, so the slower half is dropped.
    # A median would keep the steps of the clock, which are 10 ns on Zen 3.
    samples = np.concatenate(nanoseconds[:, :, 1:], axis=1)
    return np.reshape(np.sort(samples)[:, : samples.shape[1] // 2].mean(axis=1), pairs.shape[:-1])


def create_pairs(first_lines: Array, second_lines: Array) -> Array:
    return np.stack(np.broadcast_arrays(first_lines, second_lines), axis=-1)


def measure_delays(timer: PairTimer, first_lines: Array, second_lines: Array, pass_count: int = PASS_COUNT) -> Array:
    """Return how much longer each pair takes than its slower line alone, which cancels the latency of the channel."""
    pairs = create_pairs(first_lines, second_lines)
    nanoseconds = timer(pairs[..., [[0, 1], [0, 0], [1, 1]]], pass_count)
    return np.asarray(nanoseconds[..., 0] - nanoseconds[..., 1:].max(axis=-1))


def get_page_lines(lines: Array) -> Array:
    """Return the lines of the 4 KB page of each of `lines`, as one column per page."""
    return np.asarray(lines - lines % LINES_PER_PAGE + np.arange(LINES_PER_PAGE)[:, None])


def find_row_conflicts(timer: PairTimer, targets: Array, candidates: Array) -> RowConflicts:
    """Search each column of `candidates` for a line that conflicts with its target. Targets without one are dropped."""
    # Equal page offsets select one set of the L1 cache. On Zen 3, some such pairs take 120 ns longer for that reason.
    candidates = np.where((candidates - targets) % LINES_PER_PAGE == 0, candidates ^ 1, candidates)
    for pass_count, kept_count in _SEARCH_STAGES:
        ranking = np.argsort(-measure_delays(timer, candidates, targets, pass_count), axis=0)
        candidates = np.take_along_axis(candidates, ranking[:kept_count], axis=0)
    # This is a new measurement, because the maximum of noisy delays is biased upward.
    is_confirmed = measure_delays(timer, candidates[0], targets) > MIN_CONFLICT_NANOSECONDS
    targets, conflicting_lines = targets[is_confirmed], candidates[0, is_confirmed]
    page_lines = get_page_lines(targets)
    is_same_bank = measure_delays(timer, conflicting_lines, page_lines) > MIN_CONFLICT_NANOSECONDS
    is_other_row = measure_delays(timer, targets, page_lines) > MIN_CONFLICT_NANOSECONDS
    return RowConflicts(targets, conflicting_lines, is_same_bank & ~is_other_row)


def create_experiments(conflicts: RowConflicts) -> dict[str, Array]:
    """Return each experiment's pairs stacked on its control pairs, if `conflicts` has enough targets for it."""
    targets, conflicting_lines, same_row_mask = conflicts
    # The control loads the same lines, paired differently, so the channels, caches and TLB contribute equally.
    other_row_lines = np.stack([conflicting_lines, np.roll(conflicting_lines, 1)])
    # The control is the nearest line of another bank, so that a prefetcher is equally likely to load the target.
    same_row_pairs = []
    for target, lines, is_same_row in zip(targets, get_page_lines(targets).T, same_row_mask.T, strict=True):
        is_distant = abs(lines - target) >= _MIN_LINE_DISTANCE
        row_lines, control_lines = lines[is_distant & is_same_row], lines[is_distant & ~is_same_row]
        if len(row_lines) and len(control_lines):
            line = row_lines[len(row_lines) // 2]
            same_row_pairs.append([[line, target], [control_lines[abs(control_lines - line).argmin()], target]])
    experiments = {
        "two rows of one bank": create_pairs(other_row_lines, targets),
        "one row": np.reshape(same_row_pairs, (-1, 2, 2)).swapaxes(0, 1),
    }
    return {name: pairs for name, pairs in experiments.items() if pairs.shape[1] >= MIN_TARGET_COUNT}
