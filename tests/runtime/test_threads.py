"""Thread counts and the thread pool."""

import os

import pytest
from support import run_python

from lasgd.runtime.threads import get_default_thread_count, map_in_threads

PIN_TO_ONE_CPU = "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"


def test_the_default_thread_count_follows_the_environment_and_the_affinity(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert get_default_thread_count() == 5
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert (
        run_python(
            "-c", PIN_TO_ONE_CPU + "from lasgd.runtime.threads import *; print(get_default_thread_count())"
        ).stdout
        == "1\n"
    )


@pytest.mark.parametrize("thread_count", [1, 3])
def test_map_in_threads_keeps_the_input_order_and_propagates_errors(thread_count):
    assert map_in_threads(str, range(5), thread_count) == ["0", "1", "2", "3", "4"]
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda value: 1 / value, [1, 0, 2], thread_count)


def test_one_thread_does_not_import_the_thread_pool():
    code = "import sys; from lasgd.runtime.threads import map_in_threads; map_in_threads(str, [1], 1)\n"
    assert run_python("-c", code + "print('concurrent.futures.thread' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("environment", [{}, {"OMP_NUM_THREADS": "3"}])
def test_threadpool_limits_applies_from_the_first_call_and_inside_a_pool(environment):
    code = """
import lasgd, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    from lasgd.runtime.threads import *
    print(*map_in_threads(lambda _: get_default_thread_count(), range(2), 2), get_default_thread_count())
print(get_default_thread_count())
"""
    default_count = environment.get("OMP_NUM_THREADS", str(get_default_thread_count()))
    assert run_python("-c", code, **environment).stdout.split() == ["1", "1", "1", default_count]


def test_under_threadpool_limits_reading_fitting_and_recommending_start_no_thread(tmp_path):
    code = """
import lasgd, numpy, os, pyarrow, pyarrow.parquet, sys, threadpoolctl
users, items = numpy.divmod(numpy.arange(140_000), 200)
pyarrow.parquet.write_table(pyarrow.table({"user": users, "item": items, "rating": items % 5}), sys.argv[1])
initial_threads = set(os.listdir("/proc/self/task"))
with threadpoolctl.threadpool_limits(1):
    lasgd.SGD(epochs=1).fit(lasgd.read_ratings(sys.argv[1])).recommend(users[::200])
print(set(os.listdir("/proc/self/task")) - initial_threads)
"""
    assert run_python("-c", code, tmp_path / "ratings.parquet", OMP_NUM_THREADS="4").stdout == "set()\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="pinning changes nothing on one CPU")
def test_a_pool_uses_every_cpu_when_openmp_pins_the_main_thread():
    code = """
import os
from lasgd.runtime import _numa
from lasgd.runtime.threads import map_in_threads
def get_affinity_after_kernel(_):
    _numa.get_worker_nodes(1)
    return len(os.sched_getaffinity(0))
print(*map_in_threads(get_affinity_after_kernel, range(2), 2), len(os.sched_getaffinity(0)))
"""
    cpu_count = len(os.sched_getaffinity(0))
    output = run_python("-c", code, OMP_PROC_BIND="spread", OMP_PLACES="threads").stdout
    assert output == f"{cpu_count} {cpu_count} 1\n"


@pytest.mark.parametrize("trainer", ["SGD()", "ALS(factors=8)", "ImplicitALS(factors=8)", "ItemItem(neighbors=5)"])
def test_a_fit_of_1000_ratings_starts_no_thread(trainer):
    code = f"""
import lasgd, numpy, os, scipy.linalg
cells = numpy.random.default_rng(0).choice(250 * 50, 1000, replace=False)
ratings = lasgd.Ratings(*numpy.divmod(cells, 50), 1 + cells % 5)
initial_threads = set(os.listdir("/proc/self/task"))
lasgd.{trainer}.fit(ratings)
print(set(os.listdir("/proc/self/task")) - initial_threads)
"""
    assert run_python("-c", code, OMP_NUM_THREADS="4").stdout == "set()\n"
