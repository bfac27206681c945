from argparse import Namespace

import numpy as np
import pytest

import lasgd
from harness.data import compute_degrees, get_source_label, load_triples, split_triples


def create_arguments(**overrides):
    return Namespace(**{"quick": False, "scale": 0.001, "seed": 3, "cache": None} | overrides)


@pytest.mark.parametrize(
    ("source", "quick", "expected_count"),
    [("amazon_movies", False, 4607), ("amazon_movies", True, 100_000), ("amazon_movies:1500", True, 1500)],
)
def test_a_twin_has_the_requested_size(source, quick, expected_count):
    assert [len(column) for column in load_triples(source, create_arguments(quick=quick))] == [expected_count] * 3


def test_a_cached_twin_is_generated_once(tmp_path, monkeypatch):
    expected, arguments = lasgd.datasets.twin("amazon_movies", 0.001, 3), create_arguments(cache=tmp_path / "cache")
    np.testing.assert_array_equal(load_triples("amazon_movies", arguments), expected)
    monkeypatch.delattr(lasgd.datasets, "twin")
    np.testing.assert_array_equal(load_triples("amazon_movies", arguments), expected)


def test_a_file_is_loaded_as_shuffled_int32_indices(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("user,item,rating\nann,70,1\nann,90,2\nbob,80,3\ncy,70,4\n")
    rows, columns, values = load_triples(str(path), create_arguments())
    actual = list(zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True))
    assert actual != sorted(actual) == [(0, 0, 1), (0, 2, 2), (1, 1, 3), (2, 0, 4)]
    assert (rows.dtype, columns.dtype, values.dtype) == (np.int32, np.int32, np.float32)


def test_a_label_marks_a_twin_as_synthetic():
    assert get_source_label("netflix:1000") == "netflix:1000 (synthetic)"
    assert get_source_label("data/netflix.csv") == "netflix.csv"


def test_the_last_fifth_is_the_test_set():
    train, test = split_triples((np.arange(10), np.arange(10, 20), np.arange(20, 30)))
    assert [column.tolist() for column in test] == [[8, 9], [18, 19], [28, 29]]
    assert train[2].tolist() == list(range(20, 28))


def test_degrees_count_the_ratings_of_each_id():
    degrees = compute_degrees(lasgd.Ratings([5, 5, 5, 9], [1, 2, 3, 1], [0, 1, 2, 3]))
    assert [array.tolist() for array in degrees] == [[3, 1], [2, 1, 1]]
