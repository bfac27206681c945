"""The partitioners, against direct implementations of their definitions."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import draw_small_ratings

import lasgd


def compute_parts(ratings, grid, method, seed=0):
    plan = lasgd.Layout(grid=grid, partition=method).plan(ratings, seed=seed)
    return plan._rows.parts, plan._columns.parts


@given(draw_small_ratings(), st.integers(1, 5), st.integers(1, 5))
def test_independent_packing_assigns_each_id_to_a_bin_with_the_minimum_load(ratings, row_part_count, column_part_count):
    degrees = ratings._pattern.row_degrees, ratings._pattern.column_degrees
    for parts, weights, bin_count in zip(
        compute_parts(ratings, (row_part_count, column_part_count), "independent"),
        degrees,
        (row_part_count, column_part_count),
        strict=True,
    ):
        loads = np.zeros(bin_count)
        for id_index in np.argsort(-weights, kind="stable"):
            assert loads[parts[id_index]] == loads.min()
            loads[parts[id_index]] += weights[id_index]


@given(draw_small_ratings(), st.integers(1, 5), st.integers(1, 5))
def test_rows_first_minimizes_the_sum_of_squares_for_each_column(ratings, row_part_count, column_part_count):
    row_parts, column_parts = compute_parts(ratings, (row_part_count, column_part_count), "rows_first")
    assert np.array_equal(row_parts, compute_parts(ratings, (row_part_count, column_part_count), "independent")[0])
    counts, sizes = np.zeros((ratings.shape[1], row_part_count)), np.zeros((column_part_count, row_part_count))
    np.add.at(counts, ratings._pattern.expand_labels(row_parts, np.arange(ratings.shape[1]))[::-1], 1)
    for column in np.argsort(-ratings._pattern.column_degrees, kind="stable"):
        assert column_parts[column] == ((sizes + counts[column]) ** 2 - sizes**2).sum(axis=1).argmin()
        sizes[column_parts[column]] += counts[column]


def test_columns_first_is_rows_first_on_the_transpose(ratings):
    users, items, values = ratings.triples()
    row_parts, column_parts = compute_parts(ratings, (3, 5), "columns_first")
    transposed = compute_parts(lasgd.Ratings(items, users, values), (5, 3), "rows_first")
    assert (row_parts.tolist(), column_parts.tolist()) == (transposed[1].tolist(), transposed[0].tolist())


def test_random_parts_have_equal_numbers_of_ids_and_depend_on_the_seed(ratings):
    for parts in compute_parts(ratings, (7, 7), "random"):
        assert np.ptp(np.bincount(parts)) <= 1
    assert not np.array_equal(
        compute_parts(ratings, (7, 7), "random")[0], compute_parts(ratings, (7, 7), "random", seed=1)[0]
    )


@pytest.mark.parametrize("two_pass_method", ["rows_first", "columns_first"])
def test_each_partitioner_balances_better_than_the_previous_one(two_pass_method):
    ratings = lasgd.Ratings(*lasgd.datasets.twin("movielens_20m", 0.02))
    sizes = [
        lasgd.Layout(grid=(8, 8), partition=method).plan(ratings).block_sizes
        for method in ("random", "independent", two_pass_method)
    ]
    random, independent, two_pass = (blocks.max() / blocks.min() for blocks in sizes)
    assert two_pass < 1.01 < independent < random


def test_the_default_partition_balances_the_parts():
    plan = lasgd.Layout(grid=(16, 16)).plan(lasgd.Ratings(*lasgd.datasets.twin("movielens_20m", 0.02)))
    for loads in (plan.block_sizes.sum(axis=0), plan.block_sizes.sum(axis=1)):
        assert loads.max() / loads.min() < 1.01


@pytest.fixture(scope="module")
def sparse_ratings():
    return lasgd.Ratings(*lasgd.datasets.twin("amazon_electronics", 0.02))


def count_column_loads(plan):
    """The number of distinct pairs of a block and a column."""
    row_parts, columns = plan.ratings._pattern.expand_labels(plan._rows.parts, np.arange(plan.ratings.shape[1]))
    return len(np.unique(columns * plan.grid[0] + row_parts))


@given(draw_small_ratings(), st.integers(1, 5), st.integers(1, 5))
def test_grouped_rows_are_sorted_by_their_rarest_column_and_split_cyclically(
    ratings, row_part_count, column_part_count
):
    with patch("lasgd.layout.partition._should_group_rows", return_value=True):
        row_parts, column_parts = compute_parts(ratings, (row_part_count, column_part_count), "auto")
    pattern, keys, position = ratings._pattern, [], 0
    for row in np.flatnonzero(pattern.row_degrees):
        columns = pattern.columns[pattern.row_offsets[row] : pattern.row_offsets[row + 1]]
        rarest_column = columns[pattern.column_degrees[columns].argmin()]
        keys.append((column_parts[rarest_column], rarest_column, row))
    for *_, row in sorted(keys):
        assert row_parts[row] == position * row_part_count * column_part_count // len(ratings) % row_part_count
        position += int(pattern.row_degrees[row])


def test_grouping_loads_fewer_columns_and_keeps_the_parts_balanced(sparse_ratings):
    # The columns' factors take just under and just over 64 MB.
    factors = (16 << 20) // sparse_ratings.shape[1] // 16 * 16
    ungrouped, grouped = (lasgd.Layout(grid=(64, 8)).plan(sparse_ratings, factors=factors + n) for n in (0, 16))
    assert count_column_loads(grouped) < 0.7 * count_column_loads(ungrouped)
    loads = grouped.block_sizes.sum(axis=1)
    assert loads.max() < loads.mean() + sparse_ratings._pattern.row_degrees.max()
    assert grouped.block_sizes.std() < 0.2 * grouped.block_sizes.mean()


def test_rows_with_many_ratings_are_not_grouped():
    ratings = lasgd.Ratings(*lasgd.datasets.twin("movielens_20m", 0.02))
    narrow, wide = (lasgd.Layout(grid=(8, 8)).plan(ratings, factors=factors) for factors in (8, 16_384))
    assert np.array_equal(narrow._rows.parts, wide._rows.parts)


def test_grouping_does_not_depend_on_the_thread_count(sparse_ratings):
    first, second = (lasgd.Layout().plan(sparse_ratings, factors=4096, threads=threads) for threads in (1, 3))
    assert np.array_equal(first._rows.parts, second._rows.parts)
