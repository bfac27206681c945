"""Allocating untouched memory."""

import mmap
from pathlib import Path

import numpy as np
import pytest

from lasgd.layout.memory import HUGE_PAGE_BYTES, allocate_untouched


def test_new_memory_is_untouched_and_aligned_to_huge_pages():
    def read_resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    initial_pages = read_resident_pages()
    array = allocate_untouched(1 << 26, np.uint8)
    assert read_resident_pages() - initial_pages < 1000
    assert array.ctypes.data % HUGE_PAGE_BYTES == 0


@pytest.mark.parametrize("count", [0, 1, 1000, HUGE_PAGE_BYTES])
def test_an_allocation_is_page_aligned_and_zeroed(count):
    array = allocate_untouched(count, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % mmap.PAGESIZE) == ((count,), np.float32, 0)
    assert not array.any()
