import pytest


def test_the_statistics_describe_a_file_and_a_twin(run_tool, tmp_path):
    (path := tmp_path / "ratings.txt").write_text("1 7 5\n1 8 3\n1 9 4\n2 7 1\n")
    ((file_row, twin_row),) = run_tool("thesis.degrees", path, "amazon_movies:2000")
    assert file_row == {
        "data": "ratings.txt",
        "rows": 2,
        "columns": 3,
        "ratings": 4,
        "density": "6.7e-01",
        "row min": 1,
        "row max": 3,
        "row mean": 2,
        "row cv": 0.5,
        "column min": 1,
        "column max": 2,
        "column mean": pytest.approx(4 / 3),
        "column cv": pytest.approx(2**0.5 / 4),
    }
    assert (twin_row["data"], twin_row["ratings"]) == ("amazon_movies:2000 (synthetic)", 2000)
