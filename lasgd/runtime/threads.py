"""Chooses thread counts, and runs Python calls in a thread pool."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

from lasgd.runtime import _machine, options
from lasgd.runtime.limits import read_cpu_quotas

# libgomp terminates the process when it cannot start a thread, so an excessive count must not reach it.
MAX_THREADS = 1024

# A forked child would deadlock on the parent's OpenMP threads, which it does not have.
os.register_at_fork(before=_machine.stop_idle_threads)


def resolve_thread_count(requested: int | None) -> int:
    """Validates the `threads` option, and replaces None by the default."""
    if requested is None:
        return get_default_thread_count()
    return options.check_integer("threads", requested, 1, MAX_THREADS)


def choose_thread_count(entry_count: int, requested: int | None = None) -> int:
    """Returns the thread count for one cheap pass. Waking a thread costs as much as processing thousands of entries."""
    return 1 if entry_count < 1 << 14 else resolve_thread_count(requested)


def map_in_threads[Input, Result](
    function: Callable[[Input], Result], inputs: Iterable[Input], thread_count: int
) -> list[Result]:
    """Maps `function` over `inputs` in a thread pool. Suits single-threaded library calls that release the GIL."""
    if thread_count == 1:
        return list(map(function, inputs))

    # OpenMP's idle threads spin for several milliseconds, on the cores that the pool needs.
    _machine.stop_idle_threads()
    with ThreadPoolExecutor(
        thread_count, initializer=_initialize_worker, initargs=(_machine.get_thread_limit(),)
    ) as pool:
        return list(pool.map(function, inputs))


def get_default_thread_count() -> int:
    """Returns OMP_NUM_THREADS if set, else the minimum of the physical cores, the affinity mask and the CPU quota.

    A limit from `threadpoolctl.threadpool_limits` overrides the first, and lowers the second.
    """
    limit, requested = _machine.get_thread_limit(), os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        # OpenMP reads the variable only when it is loaded, and the command line sets it later.
        return min(int(requested) if limit == _machine.INITIAL_THREAD_LIMIT else limit, MAX_THREADS)
    return min(limit, _machine.get_cpu_count(), _read_core_limit())


@contextmanager
def limit_default_threads(thread_count: int) -> Iterator[None]:
    """Lowers the calling thread's default to `thread_count`, for the queries that a fit runs."""
    previous_limit = _machine.get_thread_limit()
    _machine.initialize_thread(min(thread_count, previous_limit))
    try:
        yield
    finally:
        _machine.initialize_thread(previous_limit)


def _initialize_worker(thread_limit: int) -> None:
    """A new thread does not inherit its creator's OpenMP limit, but does inherit the one CPU that it is pinned to."""
    _machine.initialize_thread(thread_limit)
    if cpus := _machine.get_place_cpus():
        os.sched_setaffinity(0, cpus)


@cache
def _read_core_limit() -> int:
    sibling_paths = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list")
    physical_core_count = len({path.read_text() for path in sibling_paths})
    return min([physical_core_count or MAX_THREADS, *read_cpu_quotas()])
