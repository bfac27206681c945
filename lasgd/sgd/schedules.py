"""The schedules that assign the blocks of an epoch to threads, and a simulation of them for any number of cores."""

from typing import Literal

import numpy as np

from lasgd.runtime import options
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.sgd import _stratified, _unstratified
from lasgd.sgd._block_runner import BlockRunner
from lasgd.sgd._wavefront import Wavefront

__all__ = ["simulate_speedup"]

Schedule = Literal["async", "sync", "free", "dynamic", "hogwild", "locks"]
# These split the entries among the threads without regard to blocks.
UNBLOCKED_SCHEDULES = ("hogwild", "locks")

_SCHEDULE_FUNCTIONS = {
    "async": _stratified.run_async,
    "sync": _stratified.run_sync,
    "free": _stratified.run_free,
    "dynamic": _unstratified.run_dynamic,
    "hogwild": _unstratified.run_entry_chunks,
    "locks": _unstratified.run_entry_chunks,
}


def compute_worker_count(schedule: Schedule, grid: tuple[int, ...], threads: int) -> int:
    """Limits `threads` to the number of blocks that can run at once, which is the shorter side of `grid`."""
    return threads if schedule in UNBLOCKED_SCHEDULES else min(threads, *grid)


def run_schedule(schedule: Schedule, runner: BlockRunner, column_order: Int32Array, threads: int) -> None:
    """Runs one epoch. `column_order` is the cyclic order in which each row part visits the column parts."""
    _SCHEDULE_FUNCTIONS[schedule](runner, column_order, threads)


def simulate_speedup(block_sizes: Array, threads: int, schedule: Schedule = "async", nodes: int = 1) -> float:
    """Simulate the speedup of one epoch, assuming that a block's duration is proportional to its size.

    The simulation uses the scheduling code of real fits. It ignores memory bandwidth and the cost of scheduling.

    Parameters
    ----------
    block_sizes : array_like of shape (row parts, column parts)
        The number of ratings in each block, such as `Plan.block_sizes`.
    threads : int
        The number of threads to simulate, which may exceed this machine's cores.
    schedule : {"async", "sync", "free"}, default "async"
        The schedule to simulate.
    nodes : int, default 1
        The number of NUMA nodes, over which the threads and the row parts are spread evenly. Only "async" uses it.

    Returns
    -------
    float
        The duration of the epoch on one thread divided by its duration on `threads` threads.

    Raises
    ------
    ValueError
        If `block_sizes` is not two-dimensional or is all zero, `threads` or `nodes` is below 1, or `schedule` is not
        one of the choices.
    TypeError
        If `threads` or `nodes` is not an integer.
    """
    options.check_choice("schedule", schedule, ("async", "sync", "free"))
    costs = np.ascontiguousarray(block_sizes, np.float64)
    if costs.ndim != 2 or not costs.any():
        raise ValueError(
            "block_sizes must be a 2D array with a nonzero element, such as plan.block_sizes, "
            f"got shape {costs.shape} with {np.count_nonzero(costs)} nonzero elements"
        )
    row_part_count, column_part_count = costs.shape
    threads = compute_worker_count(schedule, costs.shape, options.check_integer("threads", threads, 1))
    nodes = options.check_integer("nodes", nodes, 1)
    if schedule == "async":
        row_nodes, worker_nodes = (np.arange(n, dtype=np.int32) * nodes // n for n in (row_part_count, threads))
        trace = Wavefront(row_nodes, column_part_count, threads).simulate_epoch(costs, worker_nodes)
        makespan = max(end_time for _, end_time, *_ in trace)
    else:
        loads = _stratified.compute_stratum_loads(costs, threads)
        makespan = loads.max(axis=0).sum() if schedule == "sync" else loads.sum(axis=1).max()
    return float(costs.sum() / makespan)
