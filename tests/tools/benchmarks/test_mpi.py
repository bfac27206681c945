import numpy as np
import pytest

import lasgd
from benchmarks.mpi import compute_bytes_sent, estimate_epoch_seconds, write_shards


def test_a_rank_sends_every_item_once_and_its_own_items_again():
    # An item has 32 float32 factors and 8 bytes of state. A rank holds 1/4 of the items, and 3/4 of those move.
    assert compute_bytes_sent(1600, 32, 4) == (1600 + 300) * 136
    assert compute_bytes_sent(1600, 32, 1) == 0


def test_the_cost_model_bounds_an_epoch_with_and_without_overlap():
    assert estimate_epoch_seconds(12_000, 1600, 32, 4, update_rate=1000, bandwidth=1900 * 68) == (3, 5)


def test_the_shards_hold_every_rating_once(tmp_path, file_triples):
    write_shards(file_triples, tmp_path)
    assert len(list(tmp_path.iterdir())) == 8
    actual = lasgd.read_ratings(f"{tmp_path}/*.parquet", duplicates="error")
    np.testing.assert_array_equal(actual.triples(), lasgd.Ratings(*file_triples).triples())


def test_the_tables_follow_from_the_measurements_and_the_cost_model(run_tool, ratings_path):
    pytest.importorskip("mpi4py")
    (row,), memory_rows, estimate_rows = run_tool("benchmarks.mpi", ratings_path)
    assert row["1 rank, 1 thread"] / 2 < row["model, without overlap"] <= 2 * row["model, with overlap"]
    assert [memory_row["ranks"] for memory_row in memory_rows] == [1, 2, 4]
    assert memory_rows[2]["relative to 1 rank"] == pytest.approx(memory_rows[2]["MB"] / memory_rows[0]["MB"])
    expected = {count: 0.1 / count + 20_000 * 264 * (1 + (count - 1) / count**2) / 1.25e9 for count in (4, 16, 64)}
    assert estimate_rows[0] == pytest.approx(
        {"ratings": 10**8, "items": 20_000, "Gbit/s": 10, "1": 0.1}
        | {str(count): expected[count] for count in expected}
    )
