import os
import pty
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli.output_parsing import parse_rows
from support import ROOT, get_parameter_bytes, list_triples

import lasgd
from lasgd.cli.output import write_tables
from lasgd.io.id_list import read_id_list
from lasgd.io.sources import read_content

# Each command writes the file whose name follows it.
WRITING_COMMANDS = [
    ("fit ratings.csv --epochs 1 -o", "output"),
    ("fit ratings.csv --epochs 1 --test 0.1 --checkpoint", "output"),
    ("fit ratings.csv --epochs 1 --plot", "output.svg"),
    ("add model.npz ratings.csv -o", "output"),
    ("convert model.npz -o", "output"),
    ("convert libmf.txt -o", "output"),
    ("predict model.npz ratings.csv -o", "output.csv"),
    ("recommend model.npz 1 -o", "output.parquet"),
    ("recommend model.npz 1 -o", "output.csv"),
    ("similar model.npz 1 -o", "output.csv"),
    ("similar model.npz 1 --users -o", "output.parquet"),
]


@pytest.fixture
def input_paths(model):
    model.save_libmf("libmf.txt")
    return list(Path().iterdir())


def run_process(command, stdout):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(
        [sys.executable, "-m", "lasgd", *command.split()], stdout=stdout, env=environment, check=True, timeout=100
    )


def test_ids_that_look_like_formulas_are_escaped_in_csv_only(run_command):
    users = ["=1+1", "'=2", "@a,b", "-5", "plain"]
    Path("formulas.csv").write_text("".join(f'"{user}",x,3\n' for user in ["=1+1", "''=2", "@a,b", "-5", "plain"]))
    run_command("fit formulas.csv --method implicit -o model.npz")
    assert "before 3 ids" in run_command("predict model.npz formulas.csv -o output.csv").err
    assert '"\'=1+1"' in Path("output.csv").read_text()
    assert list_triples(lasgd.read_ratings("output.csv", value=False)) == sorted((user, "x", 1) for user in users)
    assert parse_rows(run_command("recommend model.npz =1+1 --include-seen").out)[1][0].strip('"') == "'=1+1"
    assert '"=1+1"' in run_command("predict model.npz formulas.csv --exact").out
    run_command("predict model.npz formulas.csv -o output.parquet")
    assert pq.read_table("output.parquet")["user"].to_pylist() == users


@pytest.mark.parametrize(("command", "name"), WRITING_COMMANDS)
def test_a_command_replaces_an_empty_file_and_its_own_output_but_never_ratings(
    run_command, capture_error, input_paths, command, name
):
    Path(name).touch()
    run_command(f"{command} {name}")
    run_command(f"{command} {name}")
    assert Path(name).stat().st_size
    ratings = pd.read_csv("ratings.csv").set_axis(["user", "item", "rating"], axis=1)
    (ratings.to_parquet if name.endswith(".parquet") else ratings.to_csv)(name, index=False)
    # The error about the output must precede that about this input.
    Path("ratings.csv").write_text("invalid")
    assert f"{name}: exists and is not a" in capture_error(f"{command} {name}")


def test_a_model_a_checkpoint_and_a_libmf_model_do_not_replace_each_other(run_command, capture_error, input_paths):
    run_command("fit ratings.csv --epochs 1 --checkpoint checkpoint -o other.npz")
    assert "not a lasgd model file" in capture_error("fit ratings.csv -o checkpoint")
    assert "not a lasgd model file" in capture_error("fit ratings.csv -o libmf.txt")
    assert "not a lasgd checkpoint file" in capture_error("fit ratings.csv --checkpoint model.npz -o other.npz")
    assert "not a LIBMF model" in capture_error("convert model.npz -o other.npz")


def test_an_input_of_the_type_of_the_output_is_not_replaced(run_command, capture_error, model):
    run_command("recommend model.npz 1 -o lists.csv")
    os.link("lists.csv", "link.csv")
    assert "is also an input" in capture_error("predict model.npz lists.csv -o link.csv")
    assert "is also an input" in capture_error("recommend model.npz 1 --exclude lists.csv -o lists.csv")


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict model.npz ratings.csv", "output.csv"),
        ("recommend model.npz 1", "output.parquet"),
        ("convert model.npz", "output"),
    ],
)
def test_an_output_is_compressed_as_its_suffix_says(run_command, model, command, name, suffix):
    for output in (name, name + suffix, name + suffix):
        run_command(f"{command} -o {output}")
    assert read_content(name + suffix)[:] == Path(name).read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit ratings.csv -o new.npz.gz", "cannot be compressed"),
        ("fit ratings.csv -o new.npz --checkpoint checkpoint.zst", "cannot be compressed"),
        ("predict model.npz ratings.csv -o output.xlsx", "cannot write a .xlsx file"),
        ("predict model.npz ratings.csv -o output.jsonl.gz", "cannot write a .jsonl file"),
        ("predict model.npz ratings.csv -o output.csv.lz4", "cannot write a .lz4 file"),
    ],
)
def test_a_suffix_that_would_misdescribe_the_output_is_refused(capture_error, model, command, message):
    assert message in capture_error(command)


def test_standard_output_that_is_open_for_appending_is_appended_to(run_command, model):
    Path("log").write_text("earlier\n")
    with Path("log").open("ab") as log:
        run_process("recommend model.npz 1 -o /dev/stdout", log)
    assert Path("log").read_text() == "earlier\n" + run_command("recommend model.npz 1").out


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_model_on_standard_output_is_not_mixed_with_the_report(run_command, mode):
    with Path("actual.npz").open(mode) as stream:
        run_process("fit ratings.csv --test 0.1 -o /dev/stdout", stream)
    run_command("fit ratings.csv --test 0.1 -o expected.npz")
    assert get_parameter_bytes(lasgd.load("actual.npz")) == get_parameter_bytes(lasgd.load("expected.npz"))
    assert b"RMSE" not in Path("actual.npz").read_bytes()


@pytest.mark.parametrize(("command", "name"), WRITING_COMMANDS)
def test_an_output_has_no_permission_that_an_input_lacks(run_command, input_paths, command, name):
    # The first mode is the one that the umask gives, and the second must also narrow an existing output.
    for mode in (stat.S_IMODE(Path("ratings.csv").stat().st_mode), 0o600):
        for path in input_paths:
            path.chmod(mode)
        # A finished checkpoint would be read, and not written.
        if "--checkpoint" in command:
            Path(name).unlink(missing_ok=True)
        run_command(f"{command} {name}")
        assert stat.S_IMODE(Path(name).stat().st_mode) == mode


@pytest.mark.parametrize("flags", ["ratings.csv --start private.npz", "p*.csv"])
def test_a_start_model_and_each_shard_limit_the_permissions(run_command, model, flags):
    shutil.copy("ratings.csv", "public.csv")
    Path("private.csv").write_text("userId,movieId,rating\n1000,1,3\n")
    model.save("private.npz")
    for path in Path().glob("private.*"):
        path.chmod(0o600)
    run_command(f"fit {flags} --factors 10 --epochs 1 -o new.npz")
    assert stat.S_IMODE(Path("new.npz").stat().st_mode) == 0o600


def test_ids_are_escaped_on_a_terminal_only(run_command):
    lasgd.SGD(epochs=1).fit(lasgd.Ratings([1, 2], ["\x1b[2J", "\x1b[2J"], [1, 2])).save("model.npz")
    assert "\x1b[2J" in run_command("recommend model.npz 1 --include-seen").out
    controller, terminal = pty.openpty()
    run_process("recommend model.npz 1 --include-seen", terminal)
    os.write(terminal, b"end")
    output = b""
    while not output.endswith(b"end"):
        output += os.read(controller, 4096)
    assert (b"\x1b" in output, rb"\x1b[2J" in output) == (False, True)
    os.close(controller)
    os.close(terminal)


@pytest.mark.parametrize("has_ranks", [False, True])
def test_any_ids_are_read_back_from_csv_unchanged(has_ranks):
    tokens = [*"\r\n\"#'=-+@,;|\t \\a3\ufeff\x1f\x85\u2028é", "\r\n", "::", "user", "NA", "sep="]
    rng = np.random.default_rng(0)
    cases = [[("#", "a")], [("a,b,3\nc", "d")], [("a\rb", "c"), ("a\nb", "c"), ("a\r\nb", "c")]]
    for row_count in [1, 2, 3, 8] * 40:
        ids = ["".join(rng.choice(tokens, rng.integers(1, 6))) for _ in range(2 * row_count)]
        cases.append(sorted(set(zip(ids[::2], ids[1::2], strict=True))))
    for pairs in cases:
        users, items = (pa.chunked_array([ids], pa.large_string()) for ids in zip(*pairs, strict=True))
        ranks = np.arange(1, len(pairs) + 1)
        columns = (
            {"rank": ranks, "item": items, "score": ranks / 2}
            if has_ranks
            else {"item": items, "prediction": ranks / 2}
        )
        write_tables([{"user": users} | columns], "output.csv", exact=False)
        assert list_triples(lasgd.read_ratings("output.csv")) == list_triples(lasgd.Ratings(users, items, ranks / 2))
        assert list(map(str, read_id_list("output.csv").to_pylist())) == items.to_pylist()
