import numpy as np
import pytest

from lasgd import Ratings


@pytest.mark.parametrize(("user_count", "item_count"), [(50, 100_000), (200_000, 40), (70_000, 3_000_000)])
@pytest.mark.parametrize("threads", ["1", "5"])
def test_large_input_is_sorted_as_numpy_sorts_it(user_count, item_count, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    rng = np.random.default_rng(0)
    cells, values = rng.integers(user_count * item_count, size=400_000), rng.random(400_000, np.float32)
    distinct, first_positions = np.unique(cells, return_index=True)
    actual = Ratings(*np.divmod(cells, item_count), values, duplicates="first").triples()
    assert np.array_equal(actual[0] * item_count + actual[1], distinct)
    assert np.array_equal(actual[2], values[first_positions])
