"""Allocates the memory that holds the content of a file, finds lines in it, and reads the limit on that memory."""

import mmap
import os
import resource
from contextlib import suppress

from lasgd.runtime.limits import read_memory_limits

# A slice of either type is `bytes`. Use `contains_bytes` to search, because `in` iterates over an mmap byte by byte.
type Content = bytes | mmap.mmap


def allocate_buffer(byte_count: int) -> mmap.mmap:
    """Returns anonymous memory that can be resized without a copy. Huge pages avoid most of its page faults."""
    buffer = mmap.mmap(-1, byte_count, flags=mmap.MAP_PRIVATE)
    # A kernel without transparent huge pages rejects the advice.
    with suppress(OSError):
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer


def find_line_end(content: Content, offset: int) -> int:
    """Returns the offset after the first line feed from `offset` on, or the size of `content`."""
    return content.find(b"\n", offset) + 1 or len(content)


def find_chunk_boundaries(content: Content, start: int, end: int, chunk_bytes: int) -> list[int]:
    """Returns `start`, the offsets of lines that are about `chunk_bytes` apart, and `end`."""
    boundaries = [start]
    while boundaries[-1] < end:
        boundaries.append(min(find_line_end(content, boundaries[-1] + chunk_bytes), end))
    return boundaries


def read_process_memory_limit() -> int:
    """Returns the minimum, in bytes, of the physical memory, the cgroup limits, RLIMIT_AS and RLIMIT_DATA."""
    soft_limits = [resource.getrlimit(name)[0] for name in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    finite_limits = [limit for limit in soft_limits if limit != resource.RLIM_INFINITY]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *read_memory_limits(), *finite_limits])
