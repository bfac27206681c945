"""How a fit interacts with its process: terminals, signals, forks, affinity and floating-point modes."""

import os
import pty
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest
from support import ROOT, generate_positive_triples, run_python

import lasgd

SETUP = "import lasgd, support; ratings = lasgd.Ratings(*support.generate_positive_triples())\n"
PIN_TO_ONE_CPU = "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"


def start_interpreter(code, **streams):
    return subprocess.Popen([sys.executable, "-c", SETUP + code], cwd=ROOT / "tests", text=True, **streams)


def test_a_fit_prints_nothing_without_a_terminal():
    result = run_python("-c", SETUP + "lasgd.SGD().fit(ratings)")
    assert result.stdout + result.stderr == ""


def test_a_fit_shows_a_progress_bar_on_a_terminal():
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    assert start_interpreter("lasgd.SGD(epochs=7).fit(ratings)", stderr=terminal).wait(timeout=60) == 0
    os.write(terminal, b"end")
    output = b""
    while not output.endswith(b"end"):
        output += os.read(controller, 4096)
    assert b"0/7" in output
    os.close(controller)
    os.close(terminal)


def test_sigint_interrupts_a_fit():
    code = "lasgd.SGD(epochs=10**9).fit(ratings, callback=lambda epoch: epoch.number == 1 and print(flush=True))"
    with start_interpreter(code, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]


@pytest.mark.parametrize("name", ["SGD", "ALS", "ImplicitALS"])
def test_a_child_forked_after_a_fit_can_fit_and_recommend(name):
    code = f"""
import os, signal
def fit_and_recommend():
    model = lasgd.{name}(threads=2).fit(ratings)
    return support.get_parameter_bytes(model), model.recommend(list(range(3000)))[0].tolist()
expected = fit_and_recommend()
if os.fork() == 0:
    signal.alarm(100)
    os._exit(fit_and_recommend() != expected)
print(os.wait()[1])
"""
    assert run_python("-c", SETUP + code).stdout == "0\n"


@pytest.mark.parametrize(
    "call", ["SGD(threads={}, layout=lasgd.Layout(grid=(16, 16)))", "ALS(threads={})", "ImplicitALS(threads={})"]
)
def test_sixteen_threads_on_one_core_give_the_factors_of_one_thread(call):
    multithreaded, single_threaded = (
        f"support.get_parameter_bytes(lasgd.{call.format(threads)}.fit(ratings))" for threads in (16, 1)
    )
    assert run_python("-c", PIN_TO_ONE_CPU + SETUP + f"print({multithreaded} == {single_threaded})").stdout == "True\n"


def test_fits_and_queries_restore_the_subnormal_mode(create_trainer):
    create_trainer(threads=1).fit(lasgd.Ratings(*generate_positive_triples())).with_users(
        lasgd.Ratings([-1], [0], [3])
    ).recommend(-1)
    assert (np.float32(1e-38) / np.float32(100)).view(np.uint32) > 0
