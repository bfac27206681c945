"""The slots of the rows and the columns."""

import numpy as np
import pytest

import lasgd
from lasgd.layout.grid import compute_row_stride


@pytest.mark.parametrize("factors", [1, 5, 10, 16, 100])
def test_parts_are_contiguous_and_share_no_cache_line(ratings, factors):
    plan = lasgd.Layout().plan(ratings, factors=factors)
    for placement in (plan._rows, plan._columns):
        for part, base in enumerate(placement.base_slots):
            slots = np.sort(placement.slots[placement.parts == part])
            assert np.array_equal(slots, base + np.arange(len(slots)))
            assert base * compute_row_stride(factors) * 4 % 64 == base * 8 % 64 == 0


def test_without_contiguity_rows_stay_in_id_order(ratings):
    plan = lasgd.Layout(contiguous=False).plan(ratings)
    assert np.array_equal(plan._rows.slots, np.arange(ratings.shape[0]))
