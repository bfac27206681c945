import pytest

import lasgd
from lasgd.sgd.schedules import simulate_speedup


def test_every_method_is_measured_and_the_default_grid_is_simulated(run_tool, ratings_path, file_split):
    throughput_rows, efficiency_rows = run_tool("thesis.schedules", ratings_path)
    assert len({row["method"] for row in throughput_rows}) == 5 + 3 * 4
    hogwild, default, *_ = throughput_rows
    assert (hogwild["method"], default["method"]) == ("Hogwild", "default")
    assert default["speedup over Hogwild"] == pytest.approx(default["throughput"] / hogwild["throughput"])

    cases = [(partition, node_count) for partition in ("auto", "rows_first") for node_count in (1, 2)]
    for row, (partition, node_count) in zip(efficiency_rows, cases, strict=True):
        block_sizes = lasgd.Layout(partition=partition).plan(file_split[0], factors=32).block_sizes
        expected = {
            count: 100 * simulate_speedup(block_sizes, count, "async", node_count) / count for count in range(2, 57)
        }
        assert (row["NUMA nodes"], row["grid"]) == (node_count, "{} x {}".format(*block_sizes.shape))
        assert row["minimum"] == min(expected.values()) == expected[row["threads at minimum"]]
        assert row["at 56 threads"] == expected[56]
