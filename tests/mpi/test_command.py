"""`lasgd fit --mpi` under a real mpiexec."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.output_parsing import parse_number
from mpi.launcher import assert_file_holds_model, requires_mpiexec, run_mpiexec
from support import generate_triples, run_python

import lasgd

pytestmark = requires_mpiexec


def run_fit(rank_count, arguments, expected_status=0):
    command = sys.executable, "-m", "lasgd", "fit", "--mpi", *arguments.split()
    return run_mpiexec("-n", rank_count, *command, expected_status=expected_status)


def write_shards(has_text_ids=False, has_times=False):
    """Writes five shards, one of them empty. Each user is in several, and a tenth of the pairs have duplicates."""
    users, items, values = generate_triples()
    frame = pd.DataFrame({"user": users, "item": items, "rating": values})
    frame = pd.concat([frame, frame[::10].assign(rating=1.25), frame[::30].assign(rating=4.1)], ignore_index=True)
    if has_times:
        frame["timestamp"] = 10**9 + np.random.default_rng(0).integers(5, size=len(frame))
    for index, (start, end) in enumerate([(0, 500), (500, 500), (500, 7000), (7000, 9500), (9500, None)]):
        shard = frame[start:end]
        # The first shard keeps integer ids, so the ranks must agree on a type.
        if has_text_ids and index:
            shard = shard.assign(user=[f"u{user}" if user % 3 else str(user) for user in shard["user"]])
        shard.to_parquet(f"part-{index}.parquet")


@pytest.mark.parametrize(
    ("rank_count", "shard_options", "duplicates"),
    [
        (1, {}, "last"),
        (2, {"has_text_ids": True}, "mean"),
        (3, {"has_times": True}, "first"),
        (4, {"has_text_ids": True}, None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*duplicates=:UserWarning")
def test_the_command_writes_and_evaluates_the_model_of_one_machine(rank_count, shard_options, duplicates):
    write_shards(**shard_options)
    shutil.copy("part-0.parquet", "test.parquet")
    flags = "" if duplicates is None else f"--duplicates {duplicates}"
    result = run_fit(rank_count, f"part-*.parquet -o model.npz --test test.parquet {flags}")
    expected = lasgd.SGD().fit(lasgd.read_ratings("part-*.parquet", duplicates=duplicates))
    assert_file_holds_model("model.npz", expected)
    expected_rmse = expected.evaluate(lasgd.read_ratings("test.parquet")).rmse
    assert parse_number(result.stdout, "test RMSE") == pytest.approx(expected_rmse, rel=1e-5)
    assert result.stdout.count("test RMSE") == 1
    assert result.stderr.count("Set --duplicates") == (duplicates is None)


@pytest.mark.parametrize(
    ("last_shard", "flags", "message"),
    [
        ("1,2,3\n1,3,good\n", "", "c.csv: line 2: the rating 'good' is not a number"),
        ("1,2\n1,3\n", "", "events without any; name their column with --value"),
        ("", "--value 2 --event-weights 0=0,1=1,2=2,3=3,4=4", "--event-weights gives events"),
        ("1,2,3,964982703\n", "", "rank 2 has values and numeric times"),
        ("0,0,1\n", "--duplicates error", "user 0 has item 0 more than once"),
        ("", "--grid 2 2", "too few for 3 ranks"),
        ("", "--learning-rate 90", "set --learning-rate below"),
        ("", "--method als", "only --method sgd"),
        ("", "--schedule hogwild", "--schedule 'hogwild' needs shared memory"),
        ("", "--test 0.2", "takes a file"),
        ("", "--checkpoint missing/checkpoint", "does not exist"),
        ("", "-o /dev/full", "No space left"),
    ],
)
def test_an_error_on_any_rank_ends_the_job_with_one_message(last_shard, flags, message):
    for name, item in (("a.csv", 0), ("b.csv", 1)):
        Path(name).write_text("".join(f"{user},{item},{user % 5}\n" for user in range(40)))
    Path("c.csv").write_text(last_shard)
    result = run_fit(3, f"*.csv -o model.npz {flags}", expected_status=2)
    assert result.stderr.count("lasgd: error") == 1
    assert message in result.stderr
    assert not Path("model.npz").exists()


@pytest.mark.parametrize(("modulus", "status", "message"), [(1, 2, "so they are events"), (5, 0, "no two users share")])
def test_uninformative_ratings_are_reported_once(modulus, status, message):
    Path("a.csv").write_text(
        "user,item,rating\n" + "".join(f"{row // 2},{row},{row % modulus + 1}\n" for row in range(80))
    )
    assert run_fit(2, "a.csv -o model.npz", expected_status=status).stderr.count(message) == 1


def test_without_mpi4py_the_error_names_the_extra():
    code = "import sys; sys.modules['mpi4py'] = None; import lasgd.__main__"
    result = run_python("-c", code, "fit", "a.csv", "-o", "model.npz", "--mpi", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert '".[mpi]"' in result.stderr


def test_without_an_mpi_library_the_error_says_how_to_install_one():
    arguments = "-m", "lasgd", "fit", "a.csv", "-o", "model.npz", "--mpi"
    result = run_python(*arguments, check=False, MPI4PY_LIBMPI=str(Path("missing.so").resolve()))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "pip install mpich" in result.stderr


def test_the_model_and_the_checkpoint_are_as_private_as_the_shard_of_any_rank():
    write_shards()
    Path("part-4.parquet").chmod(0o600)
    run_fit(2, "part-*.parquet -o model.npz --checkpoint checkpoint --epochs 1 --duplicates last")
    assert {Path(name).stat().st_mode & 0o777 for name in ("model.npz", "checkpoint")} == {0o600}
