"""The policy of the `async` schedule, in simulation."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lasgd.sgd._wavefront import Wavefront


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 14), st.integers(1, 3), st.integers(0, 99))
def test_each_block_runs_once_and_after_its_predecessors(row_part_count, column_part_count, threads, node_count, seed):
    costs = np.random.default_rng(seed).integers(1, 20, (row_part_count, column_part_count)).astype(float)
    wavefront = Wavefront(np.arange(row_part_count, dtype=np.int32) % node_count, column_part_count, threads)
    trace = wavefront.simulate_epoch(costs, np.arange(threads, dtype=np.int32) % node_count)
    assert sorted(block[3:] for block in trace) == list(np.ndindex(costs.shape))
    row_end_times, column_end_times = np.zeros(row_part_count), np.zeros(column_part_count)
    trace.sort(key=lambda block: (block[4] - block[3]) % max(costs.shape))
    for start_time, end_time, _, row_part, column_position in trace:
        assert start_time >= max(row_end_times[row_part], column_end_times[column_position])
        assert end_time == start_time + costs[row_part, column_position]
        row_end_times[row_part] = column_end_times[column_position] = end_time


def test_threads_prefer_row_parts_on_their_own_node():
    row_nodes, worker_nodes = np.int32([0, 1]).repeat(32), np.int32([1, 0] * 4)
    costs = np.random.default_rng(0).uniform(1, 1.1, (64, 64))
    trace = Wavefront(row_nodes, 64, 8).simulate_epoch(costs, worker_nodes)
    assert np.mean([row_nodes[row_part] == worker_nodes[worker] for _, _, worker, row_part, _ in trace]) > 0.95
