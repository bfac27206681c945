import pytest

import lasgd

METHODS = ["locks", "Hogwild", "random", "BP r+c", "BP r->c", "LASGD"]


def test_the_summaries_follow_from_the_measurements_and_the_block_sizes(run_tool, ratings_path, file_split):
    rows, mean_rows, sequential_rows, simulated_rows = run_tool("thesis.throughput", ratings_path, "amazon_movies:5000")
    labels = ["ratings.txt", "amazon_movies:5000 (synthetic)"]
    assert [(row["data"], row["threads"]) for row in rows] == [(label, count) for label in labels for count in (1, 2)]
    expected_means = {name: pytest.approx((rows[1][name] + rows[3][name]) / 2) for name in METHODS}
    assert mean_rows[1] == {"threads": 2} | expected_means
    assert [row["speedup"] for row in sequential_rows] == [row["LASGD"] / row["Hogwild"] for row in rows[::2]]

    assert [row["threads"] for row in simulated_rows] == [2, 4, 8, 16, 28, 56] * 2
    # A 2 x 2 grid has two strata, and each takes as long as its larger block.
    sizes = lasgd.Layout(grid=(2, 2), partition="random").plan(file_split[0]).block_sizes
    duration = max(sizes[0, 0], sizes[1, 1]) + max(sizes[0, 1], sizes[1, 0])
    assert simulated_rows[0]["random"] == pytest.approx(sizes.sum() / duration)
