"""`lasgd.mpi.fit` under a real mpiexec."""

import shutil
import sys
from pathlib import Path

import pytest
from mpi.launcher import assert_file_holds_model, requires_mpiexec, run_mpiexec
from support import get_parameter_bytes, run_python

import lasgd

pytestmark = requires_mpiexec
PREAMBLE = """
import lasgd, lasgd.mpi, support, os, sys
from mpi4py import MPI
comm = MPI.COMM_WORLD
triples = support.generate_triples()
local_ratings = lasgd.Ratings(*(column[comm.rank::comm.size] for column in triples))
"""


def run_script(rank_count, code, expected_status=0):
    return run_mpiexec("-n", rank_count, sys.executable, "-c", PREAMBLE + code, expected_status=expected_status)


@pytest.mark.parametrize("rank_count", [1, 2, 3, 4])
def test_every_layout_gives_every_rank_the_factors_of_one_machine(rank_count):
    code = """
from unittest.mock import patch
patch("lasgd.mpi.communicator._MAX_MESSAGE_BYTES", 700).start()
layouts = [{"grid": grid} for grid in [(4, 4), (4, 1), (23, 6), (5, 19), (40, 40), (64, 33)]]
layouts += [{"partition": name} for name in ["random", "independent", "rows_first", "columns_first"]]
layouts += [{"sequence": "shuffled", "order": "lasgd"}, {"contiguous": False, "order": "none"}]
threads = comm.rank % 3 or None
trainers = [lasgd.SGD(factors=5, epochs=3, threads=threads, layout=lasgd.Layout(**layout)) for layout in layouts]
for trainer in [*trainers, lasgd.SGD.textbook(epochs=3, threads=2)]:
    expected = trainer.fit(lasgd.Ratings(*triples))
    model = lasgd.mpi.fit(trainer, local_ratings, comm)
    assert support.get_parameter_bytes(model) == support.get_parameter_bytes(expected), trainer
print("identical")
"""
    assert run_script(rank_count, code).stdout.count("identical") == rank_count


def test_grouping_users_by_their_rarest_item_gives_the_factors_of_one_machine():
    code = """
from unittest.mock import patch
patch("lasgd.layout.partition._should_group_rows", return_value=True).start()
trainer = lasgd.SGD(epochs=3)
model = lasgd.mpi.fit(trainer, local_ratings, comm)
assert support.get_parameter_bytes(model) == support.get_parameter_bytes(trainer.fit(lasgd.Ratings(*triples)))
print("identical")
"""
    assert run_script(3, code).stdout.count("identical") == 3


def test_extreme_ids_and_outliers_give_the_factors_of_one_machine():
    code = """
users, items, values = triples
values = values + 500 * (users % 50 == 0) + 100 * (items == 3)
values[0] = 1e7
triples = users, items, values
model = lasgd.mpi.fit(lasgd.SGD(), lasgd.Ratings(*(column[comm.rank::comm.size] for column in triples)), comm)
assert support.get_parameter_bytes(model) == support.get_parameter_bytes(lasgd.SGD().fit(lasgd.Ratings(*triples)))
assert abs(model.user_biases[model.user_ids % 50 == 0] - 500).max() < 5
print("identical")
"""
    assert run_script(3, code).stdout.count("identical") == 3


def test_a_subcommunicator_with_an_empty_rank_stops_when_one_callback_does():
    code = """
pair = comm.Split(comm.rank // 2)
trainer, ratings = lasgd.SGD(seed=comm.rank // 2), lasgd.Ratings(*triples)
should_stop = lambda epoch: epoch.number == 2
actual = lasgd.mpi.fit(trainer, ratings if pair.rank else None, pair, callback=None if pair.rank else should_stop)
assert support.get_parameter_bytes(actual) == support.get_parameter_bytes(trainer.fit(ratings, callback=should_stop))
print("identical")
"""
    assert run_script(4, code).stdout.count("identical") == 4


def test_all_ranks_use_the_narrowest_instruction_set_of_any():
    code = PREAMBLE + "lasgd.mpi.fit(lasgd.SGD(), local_ratings, output='model.npz')"
    one_rank = ["-n", 1, sys.executable, "-c"]
    run_mpiexec(*one_rank, code, ":", *one_rank, "import os; os.environ['LASGD_KERNEL'] = 'baseline'" + code)
    code = "import lasgd, support; lasgd.SGD().fit(lasgd.Ratings(*support.generate_triples())).save('expected.npz')"
    run_python("-c", code, LASGD_KERNEL="baseline")
    assert_file_holds_model("model.npz", lasgd.load("expected.npz"))


@pytest.mark.parametrize("rule", ["default", "textbook"])
def test_after_a_rank_is_killed_any_number_of_ranks_resumes_to_the_same_factors(ratings, rule):
    code = """
def kill_rank_1(epoch):
    print("epoch", epoch.number, flush=True)
    if epoch.number == {} and comm.rank == 1:
        os.kill(os.getpid(), 9)
lasgd.mpi.fit(lasgd.SGD(rule={!r}), local_ratings, checkpoint="checkpoint", output="model.npz", callback=kill_rank_1)
"""
    run_script(2, code.format(5, rule), expected_status=None)
    output = run_script(3, code.format(9, rule), expected_status=None).stdout
    assert ("epoch 5" in output, "epoch 6" in output, Path("model.npz").exists()) == (False, True, False)
    shutil.copy("checkpoint", "copy")
    assert "epoch 9" not in run_script(4, code.format(99, rule)).stdout
    trainer = lasgd.SGD(rule=rule)
    assert_file_holds_model("model.npz", expected := trainer.fit(ratings))
    numbers = []
    resumed = trainer.fit(ratings, checkpoint="copy", callback=lambda epoch: numbers.append(epoch.number))
    assert (get_parameter_bytes(resumed), numbers) == (get_parameter_bytes(expected), list(range(10, 21)))


def test_the_checkpoint_of_another_fit_is_rejected(ratings):
    lasgd.SGD(epochs=1).fit(ratings, checkpoint="checkpoint")
    code = "lasgd.mpi.fit(lasgd.SGD(epochs=1, seed=1), local_ratings, checkpoint='checkpoint')"
    assert "differs in: seed;" in run_script(2, code, expected_status=1).stderr


def test_an_uncaught_error_on_one_rank_aborts_the_job():
    code = "lasgd.mpi.fit(lasgd.SGD(), lasgd.read_ratings('missing.csv') if comm.rank else local_ratings)"
    assert "FileNotFoundError" in run_script(2, code, expected_status=None).stderr


def test_an_output_of_another_type_is_refused_before_the_first_epoch():
    Path("ratings.csv").write_text("1,2,3\n")
    result = run_script(2, "lasgd.mpi.fit(lasgd.SGD(), local_ratings, output='ratings.csv', callback=print)", 1)
    assert (result.stdout, result.stderr.count("exists and is not a lasgd model")) == ("", 2)


def test_ranks_with_different_options_are_rejected():
    code = "lasgd.mpi.fit(lasgd.SGD(seed=comm.rank), local_ratings)"
    assert "rank 1 has other options" in run_script(2, code, expected_status=1).stderr


@pytest.mark.parametrize(
    ("statement", "other_ranks"),
    [("sys.exit", "lasgd.mpi.fit(lasgd.SGD(), local_ratings)"), ("raise SystemExit", "comm.barrier()")],
)
def test_an_exit_with_an_error_status_on_one_rank_aborts_the_job_with_its_message(statement, other_ranks):
    code = f"if comm.rank: {statement}('no shard')\n{other_ranks}"
    assert "no shard" in run_script(2, code, expected_status=None).stderr


@pytest.mark.parametrize("statement", ["sys.exit()", "pass"])
def test_a_fit_raises_if_a_rank_exits_without_calling_it(statement):
    code = f"if comm.rank == 1: {statement}\nelse: lasgd.mpi.fit(lasgd.SGD(), local_ratings)"
    assert "rank 1 exited" in run_script(3, code, expected_status=None).stderr


@pytest.mark.parametrize("status", [0, 3])
def test_an_exit_in_one_callback_exits_every_rank_with_its_status(status):
    code = (
        f"lasgd.mpi.fit(lasgd.SGD(), local_ratings, callback=lambda _: comm.rank and sys.exit({status})); print('end')"
    )
    assert "end" not in run_script(2, code, expected_status=status).stdout


def test_an_exit_between_two_messages_aborts_the_job():
    code = """
if comm.rank:
    lasgd.mpi.ring.RingRun.run_epoch = lambda *_: sys.exit()
lasgd.mpi.fit(lasgd.SGD(), local_ratings)
"""
    run_script(2, code, expected_status=None)


def test_a_caught_exit_and_a_successful_exit_of_an_unneeded_rank_do_not_end_the_job():
    code = """
import contextlib, time
with contextlib.suppress(SystemExit):
    sys.exit(3)
pair = comm.Split(comm.rank // 2)
if comm.rank == 2:
    sys.exit()
if comm.rank == 0:
    time.sleep(2 * lasgd.mpi.failures._LOOKUP_INTERVAL_SECONDS)
lasgd.mpi.fit(lasgd.SGD(), local_ratings, pair)
print("trained")
"""
    assert run_script(3, code).stdout.count("trained") == 2
