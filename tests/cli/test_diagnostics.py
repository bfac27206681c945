"""Errors and warnings show an option of the library as the command's flag, and leave all other text unchanged."""

from dataclasses import replace
from pathlib import Path

import pytest

import lasgd


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("1\n2\n", "", "set the separator with --sep\n"),
        ("1,2,3\n", "--factors 0", "error: --factors must be between 1 and 16384, got 0\n"),
        ("1,2,3\n", "--method als --cg-steps 0", "error: --cg-steps must be between"),
        ("user,item,rating\n1,2,3\n", "--user who", "--user 'who' is not one of"),
        ("user,item,5\nbob,jam,4\n", "", "set --header or --no-header\n"),
    ],
)
def test_an_error_shows_options_as_flags(capture_error, content, flags, message):
    Path("input.csv").write_text(content)
    assert message in capture_error(f"fit input.csv -o model.npz -q {flags}")


def test_an_option_whose_flag_has_a_plural_name_is_shown_as_that_flag(capture_error):
    Path("a.csv").write_text("1,2,3\n")
    Path("b.csv").write_text("1,3\n")
    assert "with --no-values " in capture_error("fit a.csv b.csv -o model.npz -q")


def test_a_warning_shows_options_as_flags(run_command):
    Path("input.csv").write_text("1,2,3\n1,2,4\n")
    warning = run_command("fit input.csv -o model.npz -q").err
    assert (warning.startswith("lasgd: warning: "), warning.count("\n")) == (True, 1)
    assert "Set --duplicates to" in warning
    assert lasgd.load("model.npz").predict(1, 2) == 4


def test_a_file_name_that_looks_like_an_option_is_unchanged(capture_error):
    assert "error: sep=1.csv: No such file" in capture_error("fit sep=1.csv -o model.npz")
    Path("sep=1.csv").write_text("1\n2\n")
    error = capture_error("fit sep=1.csv -o model.npz")
    assert error.startswith("lasgd: error: sep=1.csv: ")
    assert error.endswith("with --sep\n")


def test_an_id_that_looks_like_an_option_is_unchanged(capture_error):
    Path("input.csv").write_text("user,item,rating\nuser=3,1,5\nuser=3,1,4\n")
    error = capture_error("fit input.csv -o model.npz --duplicates error")
    assert "user=3" in error
    assert "--user" not in error
    assert "set --duplicates to" in error


@pytest.mark.parametrize(
    ("command", "expected_status"),
    [
        ("info {}", 0),
        ("info columns.csv --value 2", 0),
        ("info {}.csv", 2),
        ("similar model.npz {}", 2),
        ("demo {}", 2),
        ("info crafted.npz", 0),
    ],
)
def test_ids_paths_and_file_contents_are_escaped(run_command, model, command, expected_status):
    name = "\x1b]0;title\x07\x9b"
    Path("ratings.csv").rename(name)
    Path("columns.csv").write_text(f"user,item,{name}\n1,2,3\n2,3,4\n")
    record = model._contents.trainer_record | {"method": name}
    lasgd.Model(replace(model._contents, trainer_record=record)).save("crafted.npz")
    output = "".join(run_command(command.format(name), expected_status))
    assert r"\x1b]0;title\x07\x9b" in output
    assert output.replace("\n", "").isprintable()
