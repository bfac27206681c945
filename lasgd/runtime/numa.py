"""Chooses which thread first touches each part, and thereby the NUMA node on which its pages are allocated."""

import mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lasgd.runtime import _numa
from lasgd.runtime.arrays import Array, Int32Array


class FirstTouchPlan(NamedTuple):
    """The thread that first writes to each part."""

    workers: Int32Array  # for each part, a worker of a statically scheduled loop over `threads` workers
    nodes: Int32Array  # for each part, the node of that worker
    threads: int


def plan_first_touch(part_count: int, thread_count: int, preferred_nodes: Int32Array | None = None) -> FirstTouchPlan:
    """Distributes the parts evenly over the threads, using a thread on a part's preferred node if there is one."""
    thread_count = min(thread_count, part_count)
    nodes = _numa.get_worker_nodes(thread_count)
    if thread_count == 1:
        return FirstTouchPlan(np.zeros(part_count, np.int32), nodes.repeat(part_count), thread_count)
    # A huge page is allocated on a single node, so each node gets one contiguous range of parts.
    workers = _distribute_parts(np.argsort(nodes, kind="stable"), part_count)
    if preferred_nodes is not None:
        for node in set(nodes.tolist()):
            prefers_node = preferred_nodes == node
            workers[prefers_node] = _distribute_parts(np.flatnonzero(nodes == node), int(sum(prefers_node)))
    return FirstTouchPlan(workers, nodes[workers], thread_count)


def read_node_cpus() -> dict[int, str]:
    """Returns the CPUs of each node, in Linux's cpulist format."""
    paths = Path("/sys/devices/system/node").glob("node[0-9]*/cpulist")
    return dict(sorted((int(path.parent.name[4:]), path.read_text().strip()) for path in paths))


def get_page_nodes(array: Array) -> Int32Array:
    """Returns the node of each page of a contiguous array, or a negative number for an untouched page."""
    start = array.ctypes.data
    return _numa.get_page_nodes(
        np.arange(start - start % mmap.PAGESIZE, start + array.nbytes, mmap.PAGESIZE, dtype=np.uint64)
    )


def _distribute_parts(workers: Array, part_count: int) -> Int32Array:
    return workers[np.arange(part_count) * len(workers) // max(part_count, 1)].astype(np.int32)
