import json
from argparse import Namespace

import pytest

from harness.report import Report, format_cell


def test_a_table_is_printed_as_markdown_and_saved_with_its_details(tmp_path, capsys):
    report = Report(Namespace(threads=3, json=tmp_path / "report.json", plot=None))
    rows = [{"name": "first", "count": 1200}, {"name": "b", "rate": 2.5}]
    report.add_table("Title", rows, curve=[1, 2])
    machine, *lines = capsys.readouterr().out.splitlines()
    assert ", 3 threads" in machine
    assert lines == [
        "",
        "Title",
        "",
        "| name  | count | rate |",
        "| ----- | ----- | ---- |",
        "| first | 1,200 |      |",
        "| b     |       | 2.50 |",
    ]
    expected = {"machine": machine, "tables": {"Title": rows}, "curve": [1, 2]}
    assert json.loads((tmp_path / "report.json").read_text()) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(12345.6, "12,346"), (99.96, "100"), (12.34, "12.3"), (0.85083, "0.8508"), (0.0012345, "0.00123"), (True, "True")],
)
def test_a_cell_keeps_at_least_three_significant_digits(value, expected):
    assert format_cell(value) == expected


def write_outputs(json_path, plot_path):
    report = Report(Namespace(threads=1, json=json_path, plot=plot_path))
    report.add_table("Title", [{"name": "first", "rate": 2.5}])
    report.plot_bars("Title", ["name"], ["rate"])


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "PNG"])
def test_a_second_run_replaces_the_outputs_of_the_first(suffix, tmp_path):
    paths = tmp_path / "report.json", tmp_path / f"plot.{suffix}"
    write_outputs(*paths)
    inodes = [path.stat().st_ino for path in paths]
    for path in paths:
        # The link keeps the file system from reusing the inode.
        path.with_name(f"{path.name}.link").hardlink_to(path)
    write_outputs(*paths)
    assert not {path.stat().st_ino for path in paths} & set(inodes)


@pytest.mark.parametrize("name", ["report.json", "plot.png"])
def test_a_file_of_another_type_is_not_replaced(name, tmp_path):
    (tmp_path / name).write_text('{"user": 1, "item": 2}')
    with pytest.raises(FileExistsError, match="exists and is not"):
        write_outputs(tmp_path / "report.json", tmp_path / "plot.png")
    assert (tmp_path / name).read_text() == '{"user": 1, "item": 2}'
