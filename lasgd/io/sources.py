"""Reads the decompressed content of a file into memory."""

import mmap
import os
import stat
from pathlib import Path
from typing import BinaryIO

from lasgd.io.buffers import Content, allocate_buffer, read_process_memory_limit
from lasgd.io.decompression import COMPRESSED_SUFFIXES, decompress_content
from lasgd.runtime.files import FilePath
from lasgd.runtime.threads import get_default_thread_count, map_in_threads

__all__ = [
    "BYTE_ORDER_MARK",
    "CHANGED_FILE_MESSAGE",
    "Content",
    "contains_bytes",
    "read_content",
    "skip_byte_order_mark",
]

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
CHANGED_FILE_MESSAGE = "the file was truncated or modified while it was read"

# Content up to this size is `bytes`. A larger file is read into huge pages by several threads, which is faster.
_MAX_COPIED_BYTES = 1 << 24
_CHUNK_BYTES = 1 << 23


def contains_bytes(content: Content, substring: bytes) -> bool:
    return content.find(substring, 0) >= 0


def skip_byte_order_mark(content: Content) -> int:
    """Returns the offset after the byte order mark, or 0 if there is none."""
    return len(BYTE_ORDER_MARK) if content[:3] == BYTE_ORDER_MARK else 0


def read_content(path: FilePath) -> Content:
    """Returns the content of `path`, decompressed if its suffix is .gz, .bz2, .xz, .zst or .zip."""
    suffix = (path := Path(path)).suffix.lower()
    with path.open("rb") as stream:
        # The decompressors read from `io.BytesIO`, which would copy any type other than `bytes`.
        content = _read_stream(stream, as_bytes=suffix in COMPRESSED_SUFFIXES)
    if suffix not in COMPRESSED_SUFFIXES:
        return content
    content = decompress_content(content, suffix)
    return content if len(content) > _MAX_COPIED_BYTES else content[:]


def _read_stream(stream: BinaryIO, *, as_bytes: bool) -> Content:
    before = os.fstat(stream.fileno())
    if not stat.S_ISREG(before.st_mode) or not before.st_size:
        return stream.read()
    if before.st_size > (memory_limit := read_process_memory_limit()):
        raise ValueError(
            f"the file has {before.st_size / 1e6:,.0f} MB, but this process may use {memory_limit / 1e6:,.0f} MB; "
            "split it into shards"
        )
    is_copied = as_bytes or before.st_size <= _MAX_COPIED_BYTES
    content = stream.read() if is_copied else _read_in_threads(stream.fileno(), before.st_size)
    after = os.fstat(stream.fileno())
    if not len(content) == before.st_size == after.st_size or before.st_mtime_ns != after.st_mtime_ns:
        raise ValueError(CHANGED_FILE_MESSAGE)
    return content


def _read_in_threads(descriptor: int, byte_count: int) -> mmap.mmap:
    """Copies a file to memory. A mapping of the file itself would raise SIGBUS if the file were truncated."""
    buffer = allocate_buffer(byte_count)

    def read_chunk(offset: int) -> None:
        end = min(offset + _CHUNK_BYTES, byte_count)
        while offset < end:
            if not (read_count := os.preadv(descriptor, [memoryview(buffer)[offset:end]], offset)):
                raise ValueError(CHANGED_FILE_MESSAGE)
            offset += read_count

    offsets = range(0, byte_count, _CHUNK_BYTES)
    map_in_threads(read_chunk, offsets, min(len(offsets), get_default_thread_count()))
    return buffer
