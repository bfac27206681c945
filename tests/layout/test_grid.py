"""The default grid and the row stride."""

import numpy as np

import lasgd
from lasgd.data.shard import RatingsShard
from lasgd.layout.grid import choose_grid, compute_row_stride


def test_short_rows_are_packed_and_long_rows_fill_cache_lines():
    assert [compute_row_stride(factors) for factors in (1, 4, 5, 8, 9, 16, 17, 100)] == [4, 4, 8, 8, 16, 16, 32, 112]


def test_the_default_grid_is_at_least_eight_and_grows_with_the_input(ratings):
    assert choose_grid(RatingsShard(ratings).degrees, 32) == (8, 8)
    users, items = np.divmod(np.arange(5_000_000, dtype=np.int32), 1000)
    assert min(choose_grid(RatingsShard(lasgd.Ratings(users, items)).degrees, 32)) >= 56


def test_many_short_rows_get_row_parts_that_fit_in_cache():
    pattern = lasgd.Ratings(np.arange(1_000_000), np.arange(1_000_000) % 1000)._pattern
    assert choose_grid([pattern.row_degrees, pattern.column_degrees], 4) == (31, 31)
    assert choose_grid([pattern.row_degrees, pattern.column_degrees], 32) == (97, 31)
