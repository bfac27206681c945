"""Sorting ratings into blocks."""

import numpy as np
import pytest
from support import generate_triples, get_parameter_bytes, list_updates

import lasgd


@pytest.mark.parametrize("contiguous", [True, False])
@pytest.mark.parametrize("grid", [None, (1, 1), (3, 7), (400, 300)])
def test_each_rating_is_in_its_block_once(ratings, grid, contiguous):
    plan = lasgd.Layout(grid=grid, contiguous=contiguous).plan(ratings)
    updates = list_updates(plan)
    rows, columns = ratings._pattern.expand_labels(*map(np.arange, ratings.shape))
    blocks = plan._rows.parts[rows] * plan.grid[1] + plan._columns.parts[columns]
    assert sorted(updates) == sorted(zip(blocks, rows, columns, ratings.values, strict=True))
    assert np.array_equal(plan.block_sizes.ravel(), np.bincount(blocks, minlength=plan.block_sizes.size))


def test_wide_entries_give_the_same_factors_as_narrow_entries():
    users = np.arange(200_000) // 2
    ratings = lasgd.Ratings(users, np.arange(200_000) % 997, np.resize(generate_triples()[2], 200_000))
    layouts = [lasgd.Layout(grid=(2, 2), contiguous=contiguous) for contiguous in (True, False)]
    assert [layout.plan(ratings)._blocks.entries.itemsize for layout in layouts] == [8, 12]
    narrow, wide = (lasgd.SGD(epochs=2, layout=layout).fit(ratings) for layout in layouts)
    assert get_parameter_bytes(narrow) == get_parameter_bytes(wide)
