from collections import defaultdict

import numpy as np
import pytest

from lasgd.layout.ordering import _row_buffer
from rowbuffer_bench import (
    PAIR_LEGEND,
    create_block_order,
    create_spaced_order,
    describe_speedups,
    estimate_speedups,
    summarize_pairs,
)

CHUNK_COUNT = 1 << 16
NOISE = np.array([0.98, 1, 1.02])


def test_every_pattern_and_block_size_is_measured_and_summarized(run_tool):
    rows, speedup_rows, *_ = run_tool("rowbuffer_bench.py", is_explained=True)
    blocked = [(f"in-block {order}", 2**exponent) for order in ("linear", "random") for exponent in range(1, 11)]
    expected = [("complete random", 1), *blocked, ("complete linear", (16 << 20) // 64)]
    assert [(row["pattern"], row["block"]) for row in rows] == expected

    single, linear, large, shuffled = (rows[index] for index in (0, 5, 10, 15))
    assert [row["speedup"] for row in speedup_rows[:4]] == pytest.approx(
        [
            linear["thesis, 4 KB"] / single["thesis, 4 KB"],
            large["thesis, 4 KB"] / linear["thesis, 4 KB"],
            shuffled["dependent, huge"] / shuffled["spaced, huge"],
            single["dependent, huge"] / single["dependent, 4 KB"],
        ]
    )


@pytest.mark.parametrize(("transform", "stride"), [(np.copy, 1), (create_spaced_order, 8)])
def test_an_order_visits_every_chunk_once_with_its_stride_inside_a_block(transform, stride):
    order = transform(create_block_order(CHUNK_COUNT, 32, True, np.random.default_rng(0)))
    assert np.array_equal(np.sort(order), np.arange(CHUNK_COUNT))
    assert (np.diff(np.sort(order.reshape(-1, 32))) == stride).all()


def test_the_timed_loops_follow_the_order():
    order = create_block_order(CHUNK_COUNT, 32, True, np.random.default_rng(0))
    chunks = np.full((CHUNK_COUNT, 16), 3, np.uint32)
    chunks[order[:-1], 1] = order[1:]
    assert _row_buffer.chase_pointers(chunks, order[0], 5) == order[5]
    assert _row_buffer.visit_chunks(chunks, order[10:13]) == 27


@pytest.mark.parametrize(
    ("medium", "large", "expected"),
    [
        (88, 89, "consistent with this run"),
        (88, 70, "consistent with this run"),
        (88, 160, "not found, because larger blocks are faster still"),
        (56, 56, "not found, because 2 KB blocks are not measurably faster"),
    ],
)
def test_a_plateau_is_reported_only_for_a_curve_that_has_one(medium, large, expected):
    throughputs = defaultdict(lambda: [55, 55, 55])
    throughputs["in-block linear", 32, "thesis, 4 KB"] = medium * NOISE
    throughputs["in-block linear", 1024, "thesis, 4 KB"] = large * NOISE[::-1]
    assert describe_speedups(estimate_speedups(throughputs))[-1].startswith(
        f"The thesis's plateau from 2 KB: {expected}"
    )


@pytest.mark.parametrize(
    ("overlapping", "dependent", "expected"),
    [
        (190, 251, "isolated. A row conflict adds 40.0 ns to a pair of overlapping loads, and no measurable time to"),
        (190, 310, "isolated. A row conflict adds 40.0 ns to a pair of overlapping loads, and 60.0 ns to"),
        (152, 250, "not isolated, because the pairs that the search selected are not measurably slower"),
        (120, 250, "not isolated, because the pairs that the search selected are not measurably slower"),
    ],
)
def test_the_row_buffer_is_isolated_only_if_conflicts_are_measurably_slower(overlapping, dependent, expected):
    durations = {
        ("two rows of one bank", "overlapping"): [(overlapping * factor, 150) for factor in NOISE],
        ("two rows of one bank", "dependent"): [(dependent * factor, 250) for factor in NOISE],
    }
    rows, conclusions = summarize_pairs(durations)
    assert [list(row) for row in rows] == [list(PAIR_LEGEND)] * 2
    assert [row["time over control"] for row in rows] == pytest.approx([overlapping / 150, dependent / 250], rel=1e-3)
    assert conclusions[-1].startswith(f"The row buffer: {expected}")


def test_the_row_buffer_is_not_isolated_without_pairs_or_repetitions():
    assert summarize_pairs({}) == (
        [],
        ["The row buffer: not isolated, because the search found too few row conflicts."],
    )
    _, conclusions = summarize_pairs({("two rows of one bank", "overlapping"): [(190, 150)]})
    assert conclusions[-1] == "The row buffer: undetermined."
