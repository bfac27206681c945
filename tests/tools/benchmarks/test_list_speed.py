import pytest


def test_item_item_is_timed_against_ease_and_the_memory_is_that_of_the_whole_process(run_tool, public_data):
    (row,), (memory_row,) = run_tool("benchmarks.list_speed", public_data[0], "--jobs", "item-item", "memory")
    assert (row["data"], row["peer"]) == ("citeulike-a", "dense EASE")
    assert row["speedup"] == pytest.approx(row["peer seconds"] / row["lasgd seconds"])
    assert memory_row["events"] == 100_000
    # The interpreter and NumPy alone exceed the lower bound.
    assert 0.02 < memory_row["peak GB"] < 4


def test_the_fit_and_the_queries_are_timed_against_implicit(run_tool, public_data, require_peers):
    require_peers("implicit")
    (rows,) = run_tool("benchmarks.list_speed", public_data[0], "--jobs", "fit-gowalla", "recommend-gowalla")
    actual = [(row["job"], row["events"], row["queries"]) for row in rows]
    assert actual == [("Recommender fit", 6000, None), ("recommend, many users", 6000, 400)]
    assert all(row["peer"].startswith("implicit") for row in rows)
