"""Commands import only what they need, as an import can take longer than a small job."""

import pytest
from support import run_python

import lasgd

REPORT_IMPORTS = """
import sys
from lasgd.cli import main
try:
    assert main(sys.argv[1:]) == 0
finally:
    print(*(name for name in ("numpy", "pandas", "scipy", "narwhals") if name in sys.modules), file=sys.stderr)
"""


@pytest.mark.parametrize(
    "command",
    [
        "fit ratings.csv --test 0.3 -o new.npz",
        "fit ratings.csv --method implicit --test 0.3 --split time",
        "predict model.npz ratings.csv -o predictions.parquet",
        "recommend model.npz u1 unknown --allow items.txt",
        "recommend model.npz --all",
        "similar model.npz i1",
        "evaluate model.npz ratings.csv -n 3",
        "add model.npz ratings.csv -o new.npz",
        "convert model.npz --by-position -o model.txt",
        "info model.npz",
    ],
)
def test_a_command_on_text_ids_imports_neither_pandas_nor_scipy(command, tmp_path):
    rows = (f"u{row // 4},i{row % 7},{row % 5 + 1},2024-01-{row + 1:02}\n" for row in range(28))
    (tmp_path / "ratings.csv").write_text("user,item,rating,date\n" + "".join(rows))
    (tmp_path / "items.txt").write_text("i1\ni2\nunknown\n")
    lasgd.SGD().fit(lasgd.read_ratings("ratings.csv").split(0.1)[0]).save("model.npz")
    assert run_python("-c", REPORT_IMPORTS, *command.split()).stderr.splitlines()[-1] == "numpy"


def test_help_does_not_import_numpy():
    result = run_python("-X", "importtime", "-m", "lasgd", "--help")
    assert "recommend" in result.stdout
    assert "lasgd.cli" in result.stderr
    assert "numpy" not in result.stderr
