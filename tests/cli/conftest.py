from pathlib import Path

import pytest
from support import generate_triples

from lasgd.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Each test runs in a new directory that holds ratings.csv."""
    monkeypatch.chdir(tmp_path)
    lines = (f"{user},{item},{value:.1f}\n" for user, item, value in zip(*generate_triples(), strict=True))
    Path("ratings.csv").write_text("userId,movieId,rating\n" + "".join(lines))


@pytest.fixture
def model(model):
    """The shared model, saved as model.npz."""
    model.save("model.npz")
    return model


@pytest.fixture
def run_command(capfd):
    """Runs `lasgd` in this process, checks its exit status, and returns its output as `out` and `err`."""

    def run_command(command, expected_status=0):
        try:
            status = main(command.split())
        except SystemExit as error:
            status = error.code
        output = capfd.readouterr()
        assert status == expected_status, output.err
        return output

    return run_command


@pytest.fixture
def capture_error(run_command):
    """Runs a command that must fail with status 2, one line of error and no changed file, and returns the line."""

    def read_files():
        return {path: path.read_bytes() for path in Path().iterdir()}

    def capture_error(command):
        files = read_files()
        output = run_command(command, expected_status=2)
        assert (output.out, output.err.count("\n")) == ("", 1)
        assert output.err.startswith("lasgd: error: ")
        assert read_files() == files
        return output.err

    return capture_error
