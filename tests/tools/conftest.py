import json
import re
from argparse import Namespace
from importlib.util import find_spec

import numpy as np
import pytest
from support import ROOT, generate_positive_triples, run_python

import lasgd
from harness.data import load_triples, split_triples


@pytest.fixture
def run_tool(tmp_path):
    """Return a function that runs a tool with --quick on two threads, and returns its tables.

    The function also checks that the tool prints every row of its JSON file, and writes a plot. With
    `is_explained`, it checks that every column has a legend, and that the output ends with the conclusions.
    """

    def run(name, *arguments, is_explained=False):
        command = [ROOT / "tools" / name] if name.endswith(".py") else [ROOT / "tools", name]
        json_path, plot_path = tmp_path / "report.json", tmp_path / "report.png"
        options = ["--quick", "--threads", 2, "--json", json_path, "--plot", plot_path]
        output = run_python(*command, *arguments, *options).stdout
        content = json.loads(json_path.read_text())
        tables = content["tables"]
        for title, rows in tables.items():
            _, _, *printed_rows = output.split(f"\n{title}\n\n")[1].split("\n\n")[0].splitlines()
            assert len(printed_rows) == len(rows) > 0
            if is_explained:
                legend = output.split(f"\n{title}\n\n")[1].split("\n\n")[1]
                assert re.findall(r"^- (.*?):", legend, re.MULTILINE) == list(rows[0])
        if is_explained:
            assert "".join(output.split()).endswith("".join(content["conclusions"][-1].split()))
        assert plot_path.read_bytes().startswith(b"\x89PNG")
        return list(tables.values())

    return run


@pytest.fixture
def require_peers():
    """Return a function that skips the test unless the named libraries are installed."""

    def check_condition(*names):
        if missing_names := [name for name in names if find_spec(name) is None]:
            pytest.skip(f"{', '.join(missing_names)} from the bench extra is not installed")

    return check_condition


@pytest.fixture(scope="session")
def ratings_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tools") / "ratings.txt"
    np.savetxt(path, np.transpose(generate_positive_triples()), "%d %d %.1f")
    return path


@pytest.fixture(scope="session")
def file_triples(ratings_path):
    """The triples that a tool loads from `ratings_path`."""
    return load_triples(str(ratings_path), Namespace(quick=True))


@pytest.fixture(scope="session")
def file_split(file_triples):
    """The training and test ratings that a tool derives from `ratings_path`."""
    return tuple(lasgd.Ratings(*triples) for triples in split_triples(file_triples))
