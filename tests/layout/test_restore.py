"""Converting factors from slot order to id order, in place."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lasgd.layout import _restore
from lasgd.layout.restore import restore_id_order


@given(st.integers(1, 3000), st.sampled_from([1, 2, 7, 3000]), st.integers(1, 16), st.integers(0, 9))
def test_rows_are_permuted_and_compacted_in_place(row_count, shuffle_window, width, seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((row_count, 16), np.float32)
    sources = np.argsort(np.arange(row_count) // shuffle_window + rng.random(row_count)).astype(np.int32)
    expected = rows[sources, :width] * 2
    _restore.permute_rows(rows, sources, 3)
    assert _restore.compact_rows(rows, row_count, width, 2, 10, 3)
    assert np.array_equal(rows.ravel()[: expected.size], expected.ravel())


def test_a_large_permutation_is_restored_by_several_threads():
    rows = np.arange(1_000_000 * 8, dtype=np.float32).reshape(-1, 8)
    sources = np.random.default_rng(0).permutation(len(rows)).astype(np.int32)
    expected = rows[sources, :5]
    _restore.permute_rows(rows, sources, 4)
    assert _restore.compact_rows(rows, len(rows), 5, 1, np.inf, 4)
    assert np.array_equal(rows.ravel()[: expected.size], expected.ravel())


def test_factors_are_scaled_and_restored_in_the_memory_of_the_slots():
    slot_factors = np.arange(32, dtype=np.float32).reshape(8, 4)
    id_slots = np.int32([5, 0, 3])
    expected = slot_factors[id_slots, :3] * 0.5
    actual = restore_id_order(slot_factors, id_slots, 3, 0.5, 2)
    assert np.array_equal(actual, expected)
    assert np.shares_memory(actual, slot_factors)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e19])
def test_a_factor_that_could_overflow_a_product_gives_none(value):
    slot_factors = np.ones((8, 4), np.float32)
    slot_factors[3, 2] = value
    assert restore_id_order(slot_factors, np.int32([5, 0, 3]), 3, 1, 2) is None
