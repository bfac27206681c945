import numpy as np
import pytest
from support import ignore_missing_overlap

import lasgd
from benchmarks.kernel_limits import time_compute_bound_kernels, time_memory_bound_kernels


def test_a_dense_input_is_limited_by_arithmetic_and_a_sparse_one_by_memory(run_tool, ratings_path):
    (rows,) = run_tool("benchmarks.kernel_limits", ratings_path, "amazon_movies:2000")
    expected = [("ratings.txt", "multiply-adds")] * 7 + [("amazon_movies:2000 (synthetic)", "bytes")] * 3
    assert [(row["data"], row["unit"]) for row in rows] == expected
    assert [row["% of limit"] for row in rows] == pytest.approx(
        [100 * row["billion per second"] / row["limit"] for row in rows]
    )


def test_the_work_is_the_operation_count_of_each_method():
    # All 40 users rate all 6 items.
    ratings = lasgd.Ratings(*np.divmod(np.arange(240), 6), 1 + np.arange(240) % 5)
    actual = {(timing.kernel, timing.factors): timing.work for timing in time_compute_bound_kernels(ratings)}
    user_work, item_work = 6 * 7 / 2 * 32 + 6**3 / 6, 32 * 33 / 2 * 40 + 32**3 / 6
    assert actual["ALS, exact", 32] == pytest.approx(40 * user_work + 6 * item_work)
    assert actual["SGD", 16] == 5 * 16 * 240
    assert actual["ALS, 3 CG steps", 100] == 18 * 100 * 240
    assert actual["top 10, unpruned", 64] == 40 * 6 * 64


@ignore_missing_overlap
def test_the_memory_traffic_counts_each_row_that_misses_the_cache():
    # No two ratings share a user or an item, so every access misses. A rating takes 8 bytes in the plan.
    ratings = lasgd.Ratings(np.arange(100), np.arange(100), 1 + np.arange(100) % 5)
    expected = [100 * (2 * 2 * 4 * 32 + 8), 100 * (2 * 2 * 4 * 128 + 8), 100 * 4 * 128]
    assert [timing.work for timing in time_memory_bound_kernels(ratings)] == pytest.approx(expected)
