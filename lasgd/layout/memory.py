"""Allocates untouched memory, so that each page is placed on the NUMA node that first writes to it."""

import contextlib
import ctypes
import mmap

import numpy as np
from numpy.typing import DTypeLike

from lasgd.runtime.arrays import Array

HUGE_PAGE_BYTES = 1 << 21
# A smaller array stays in cache, so its node does not matter, and heap memory saves it a page fault per page.
_MIN_MAPPED_BYTES = 1 << 17


def allocate_untouched(count: int, dtype: DTypeLike) -> Array:
    """Returns a page-aligned array of zeros. A large one uses huge pages if the system supports them."""
    byte_count = count * np.dtype(dtype).itemsize
    if byte_count < _MIN_MAPPED_BYTES:
        return _view_aligned(np.zeros(byte_count + mmap.PAGESIZE, np.uint8), dtype, count, mmap.PAGESIZE)
    if byte_count < HUGE_PAGE_BYTES // 4:
        return np.frombuffer(_map_anonymous(byte_count), dtype, count)
    region = _map_anonymous((-(-byte_count // HUGE_PAGE_BYTES) + 1) * HUGE_PAGE_BYTES)
    with contextlib.suppress(OSError):  # The kernel was built without transparent huge pages.
        region.madvise(mmap.MADV_HUGEPAGE)
    return _view_aligned(np.frombuffer(region, np.uint8), dtype, count, HUGE_PAGE_BYTES)


def trim_heap() -> None:
    """Returns the heap's free pages to the system, if the C library has `malloc_trim`."""
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def _view_aligned(buffer: Array, dtype: DTypeLike, count: int, alignment: int) -> Array:
    return np.frombuffer(buffer.data, dtype, count, -buffer.ctypes.data % alignment)


def _map_anonymous(byte_count: int) -> mmap.mmap:
    return mmap.mmap(-1, byte_count, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
