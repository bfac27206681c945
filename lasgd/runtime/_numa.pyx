"""Queries the NUMA node of threads and of memory pages."""

from cython.parallel cimport prange
from libc.errno cimport errno
from libc.stdint cimport uint64_t

from lasgd.runtime.native.nodes cimport SYS_move_pages, get_current_node, syscall

import os

import numpy as np


def get_worker_nodes(int thread_count) -> object:
    """Returns the node of each worker of a statically scheduled loop over `thread_count` workers."""
    cdef int[::1] nodes = np.empty(thread_count, np.intc)
    cdef int worker
    for worker in prange(thread_count, nogil=True, schedule="static", num_threads=thread_count):
        nodes[worker] = get_current_node()
    return nodes.base


def get_page_nodes(const uint64_t[::1] addresses) -> object:
    """Returns the node of the page at each address, or a negative number for a page that has not been touched."""
    cdef int[::1] nodes = np.empty(addresses.shape[0], np.intc)
    if syscall(SYS_move_pages, 0L, <long>addresses.shape[0], &addresses[0], NULL, &nodes[0], 0L) < 0:
        raise OSError(errno, os.strerror(errno))
    return nodes.base
