"""The LASGD order, against a brute-force implementation of Algorithm 7."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout.ordering.reference_memory import ReferenceMemory
from support import draw_small_ratings, generate_triples, list_updates

import lasgd
from lasgd.layout import simulate_memory


def find_candidates(pending):
    """Returns the ratings with no earlier one in their row or their column."""
    return [
        (row, column)
        for index, (row, column) in enumerate(pending)
        if all(row != other_row and column != other_column for other_row, other_column in pending[:index])
    ]


def group_pairs_by_block(plan):
    blocks = {}
    for block, row, column, _ in list_updates(plan):
        blocks.setdefault(divmod(block, plan.grid[1]), []).append((row, column))
    return blocks


def check_greedy_order(ratings, layout, factors):
    plan = layout.plan(ratings, factors=factors, threads=3)
    base_sequence, actual_order = (
        group_pairs_by_block(replace(layout, order="none").plan(ratings, factors=factors)),
        group_pairs_by_block(plan),
    )
    weights = dict(zip(("cached", "open row", "unseen", "uncached"), (*layout.score_weights, 0), strict=True))
    assigns_slots = layout.contiguous and weights["unseen"] > 0
    seen = {}  # the ids of each (axis, part), in order of first access

    def compute_score(memory, block, pair):
        return sum(
            weights["unseen" if assigns_slots and index not in seen[axis, block[axis]] else memory.locate(axis, index)]
            for axis, index in enumerate(pair)
        )

    for block in sorted(base_sequence, key=lambda block: (block[1] - block[0]) % max(plan.grid)):
        memory, pending = ReferenceMemory(plan, layout), base_sequence[block]
        for axis in (0, 1):
            seen.setdefault((axis, block[axis]), [])
        for selected in actual_order[block]:
            scores = {pair: compute_score(memory, block, pair) for pair in find_candidates(pending)}
            assert scores[selected] == max(scores.values())
            pending.remove(selected)
            for axis, index in enumerate(selected):
                memory.access(axis, index)
                if index not in seen[axis, block[axis]]:
                    seen[axis, block[axis]].append(index)
        assert not pending
    for (axis, part), order in seen.items() if assigns_slots else ():
        placement = (plan._rows, plan._columns)[axis]
        assert placement.slots[order].tolist() == [placement.base_slots[part] + offset for offset in range(len(order))]


@settings(max_examples=400)
@given(
    draw_small_ratings(),
    st.builds(
        lasgd.Layout,
        grid=st.tuples(st.integers(1, 3), st.integers(1, 3)),
        sequence=st.sampled_from(["by_row", "shuffled"]),
        order=st.just("lasgd"),
        contiguous=st.booleans(),
        interleave=st.just(False),
        cache_bytes=st.integers(1, 800),
        dram_row_bytes=st.sampled_from([1, 100, 256, 2048]),
        score_weights=st.tuples(*[st.integers(0, 5)] * 3),
    ),
    st.sampled_from([3, 16, 40]),
)
def test_every_update_has_the_maximum_score(ratings, layout, factors):
    check_greedy_order(ratings, layout, factors)


@pytest.mark.parametrize("contiguous", [True, False])
@pytest.mark.parametrize("factors", [4, 16])
def test_every_update_has_the_maximum_score_when_dram_rows_span_many_slots(contiguous, factors):
    layout = lasgd.Layout(grid=(1, 2), sequence="shuffled", order="lasgd", interleave=False, cache_bytes=512)
    check_greedy_order(lasgd.Ratings(*generate_triples(300, 300, 500)), replace(layout, contiguous=contiguous), factors)


def test_each_term_raises_its_simulated_hit_rate():
    ratings = lasgd.Ratings(*lasgd.datasets.twin("amazon_electronics", 0.01))

    def simulate_hit_rates(*weights, order="lasgd"):
        layout = lasgd.Layout(grid=(1, 1), sequence="shuffled", order=order, interleave=False, cache_bytes=1 << 14)
        return simulate_memory(replace(layout, score_weights=weights).plan(ratings, factors=16))

    assert simulate_hit_rates(4, 0, 0).cache > simulate_hit_rates(0, 0, 0).cache + 0.02
    assert simulate_hit_rates(4, 0, 0).cache > simulate_hit_rates(4, 0, 0, order="none").cache + 0.2
    assert simulate_hit_rates(4, 1, 0).dram_row > 10 * simulate_hit_rates(4, 0, 0).dram_row
    assert simulate_hit_rates(4, 1, 2).dram_row > 2 * simulate_hit_rates(4, 1, 0).dram_row


def test_the_plan_does_not_depend_on_the_thread_count(ratings):
    first, second = (lasgd.Layout(order="lasgd").plan(ratings, threads=threads) for threads in (1, 7))
    assert np.array_equal(first._blocks.entries, second._blocks.entries)
    assert np.array_equal(first._columns.slots, second._columns.slots)
