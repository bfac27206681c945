"""Reordering within a block preserves the dependencies between updates."""

import numpy as np
import pytest
from support import list_updates

import lasgd
from lasgd.runtime.messages import Option, OptionError


def collect_dependency_chains(plan):
    """Returns the order of the updates of each row and of each column, within each block."""
    chains = {}
    for block, row, column, _ in list_updates(plan):
        chains.setdefault((block, "row", row), []).append(column)
        chains.setdefault((block, "column", column), []).append(row)
    return chains


@pytest.mark.parametrize("sequence", ["by_row", "shuffled"])
def test_reordering_preserves_every_dependency(ratings, sequence):
    base, ordered = (lasgd.Layout(sequence=sequence, order=order).plan(ratings) for order in ("none", "auto"))
    assert list_updates(base) != list_updates(ordered)
    assert collect_dependency_chains(base) == collect_dependency_chains(ordered)


def test_the_default_order_separates_the_updates_of_one_row(ratings):
    def compute_same_row_fraction(order):
        return np.mean(np.diff([row for _, row, _, _ in list_updates(lasgd.Layout(order=order).plan(ratings))]) == 0)

    assert compute_same_row_fraction("auto") < 0.15 < 0.6 < compute_same_row_fraction("none")


def test_lasgd_rejects_a_block_above_the_maximum_size(ratings, monkeypatch):
    monkeypatch.setattr("lasgd.layout.ordering.block_order._MAX_BLOCK_SIZE", 8999)
    with pytest.raises(OptionError, match="up to 8,999 ratings, got 9,000") as error:
        lasgd.Layout(grid=(1, 1), order="lasgd").plan(ratings)
    assert {Option("order", "lasgd"), Option("grid")} <= set(error.value.parts)
