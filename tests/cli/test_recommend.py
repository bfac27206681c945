from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from cli.output_parsing import parse_rows
from pyarrow import csv


def test_the_lists_are_those_of_python(run_command, model):
    excluded_item = model.recommend(5, allow=range(50))[0][0]
    Path("allow.txt").write_text("\ufeff" + "".join(f"{item}\r\n" for item in [*range(50), "retired"]))
    Path("exclude.txt").write_text(str(excluded_item))
    output = run_command("recommend model.npz -n 3 5 --allow allow.txt unknown --exclude exclude.txt")
    items, scores = model.recommend([5, "unknown"], 3, allow=range(50), exclude=[excluded_item])
    header, *rows = parse_rows(output.out)
    assert header == ("user", "rank", "item", "score")
    assert [row[:2] for row in rows] == [(user, rank) for user in ("5", "unknown") for rank in "123"]
    assert np.array_equal(np.array([row[2:] for row in rows], np.float32).T, [items.ravel(), scores.ravel()])
    assert "1 of 2 users" in output.err
    assert "'retired'" in output.err


@pytest.mark.parametrize(("path", "read_table"), [("lists.csv", csv.read_csv), ("lists.parquet", pq.read_table)])
def test_the_lists_of_all_users_are_streamed_to_a_file(run_command, model, path, read_table, monkeypatch):
    monkeypatch.setattr("lasgd.cli.lists._MAX_RESULTS_PER_CHUNK", 100)
    items, scores = model.recommend(model.user_ids, 150)
    run_command(f"recommend model.npz --all -n 150 -o {path}")
    table = read_table(path)
    assert np.array_equal(table["user"], model.user_ids.repeat(items.count(axis=1)))
    assert np.array_equal(table["item"], items.compressed())
    assert np.array_equal(np.float32(table["score"]), scores.compressed())


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--all"),
        ("1 --all", "not both"),
        ("--all -o model.npz", "also an input"),
        ("1 --allow model.npz", "one item id on each line"),
    ],
)
def test_invalid_arguments_are_reported_in_one_line(capture_error, arguments, message):
    assert message in capture_error(f"recommend model.npz {arguments}")
