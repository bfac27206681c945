import numpy as np
import pytest

from lasgd.layout.ordering import _row_buffer
from thesis.row_conflicts import create_experiments, find_row_conflicts, time_pairs


def get_bank(lines):
    """Map lines to 256 banks, so that a quarter of each 4 KB page is in one bank."""
    return lines // 4 % 4 + 4 * (lines // 64 % 64)


def get_row(lines):
    return lines // 4096


def search_simulated_dram(conflict_nanoseconds):
    rng = np.random.default_rng(0)

    def timer(pairs, pass_count):
        first, second = np.moveaxis(pairs, -1, 0)
        channel_latency = (100 + 15 * (get_bank(pairs) % 4)).max(axis=-1)
        is_conflict = (get_bank(first) == get_bank(second)) & (get_row(first) != get_row(second))
        is_cache_alias = (first != second) & ((first - second) % (64 * 63) == 0)
        noise = rng.normal(0, 20 / pass_count**0.5, first.shape)
        return channel_latency + conflict_nanoseconds * is_conflict + 120 * is_cache_alias + noise

    lines = rng.integers(1 << 22, size=(4097, 8))
    return find_row_conflicts(timer, lines[0], lines[1:])


def test_the_search_finds_the_banks_and_rows_despite_slow_channels_and_cache_aliases():
    targets, conflicting_lines, same_row_mask = search_simulated_dram(35)
    assert len(targets) == 8
    assert np.array_equal(get_bank(conflicting_lines), get_bank(targets))
    assert np.all(get_row(conflicting_lines) != get_row(targets))
    assert np.array_equal(same_row_mask, np.arange(64)[:, None] // 4 % 4 == targets // 4 % 4)


def test_noise_alone_gives_no_experiment():
    conflicts = search_simulated_dram(0)
    assert len(conflicts.targets) == 0
    assert create_experiments(conflicts) == {}


def test_each_control_differs_from_its_pair_in_the_bank():
    experiments = create_experiments(search_simulated_dram(35))
    for pairs, controls in experiments.values():
        assert np.array_equal(*get_bank(pairs).T)
        assert np.all(np.not_equal(*get_bank(controls).T))
    pairs, controls = experiments["two rows of one bank"]
    assert np.array_equal(np.sort(pairs, axis=0), np.sort(controls, axis=0))
    pairs, controls = experiments["one row"]
    assert np.array_equal(pairs // 64, controls // 64)
    assert np.abs(np.diff([pairs, controls])).min() >= 16


@pytest.mark.parametrize("is_dependent", [False, True])
def test_the_kernel_fills_every_duration_and_only_reads_the_chunks(is_dependent):
    # A dependent address that included this value would be far outside the array.
    chunks = np.full((4, 16), 1 << 31, np.uint32)
    chunks.flags.writeable = False
    nanoseconds = np.full((2, 3), np.nan, np.float32)
    _row_buffer.time_load_pairs(chunks, np.uint32([[0, 3], [2, 2]]), is_dependent, nanoseconds)
    assert np.isfinite(nanoseconds).all()


@pytest.mark.parametrize("shape", [(2, 3), (0, 3)])
def test_a_duration_excludes_the_first_round_and_the_slower_half(shape, monkeypatch):
    def store_durations(chunks, pairs, is_dependent, nanoseconds):
        nanoseconds[:] = pairs[:, :1] + [0, 900, 100]

    monkeypatch.setattr(_row_buffer, "time_load_pairs", store_durations)
    pairs = np.arange(2 * np.prod(shape)).reshape(*shape, 2)
    assert np.array_equal(time_pairs(None, pairs, 4), pairs[..., 0] + 100)
