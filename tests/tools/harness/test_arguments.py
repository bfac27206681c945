import os
import sys

import pytest

from harness.arguments import create_parser, parse_arguments


@pytest.mark.parametrize(("flags", "expected_repetitions"), [([], 7), (["--quick"], 1)])
def test_the_common_flags_set_the_repetitions_and_the_default_thread_count(flags, expected_repetitions, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(sys, "argv", ["tool", "--repeats", "7", "--threads", "3", *flags])
    arguments = parse_arguments(create_parser("", ["netflix"]))
    assert (arguments.data, arguments.repetitions) == (["netflix"], expected_repetitions)
    assert os.environ["OMP_NUM_THREADS"] == "3"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--json", "ratings.png"], "exists and is not a JSON report"),
        (["--plot", "ratings.png"], "exists and is not an image in png format"),
        (["--plot", "plot.csv"], "does not have the suffix of an image format"),
        (["--json", "missing/report.json"], "its directory does not exist"),
        (["--repeats", "0"], "--repeats must be at least 1, got 0"),
    ],
)
def test_an_unusable_flag_is_refused_before_any_measurement(flags, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ratings.png").write_text("1,2,3")
    monkeypatch.setattr(sys, "argv", ["tool", *flags])
    with pytest.raises(SystemExit):
        parse_arguments(create_parser(""))
    assert expected in capsys.readouterr().err
