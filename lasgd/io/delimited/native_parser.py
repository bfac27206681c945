"""Parses regular rows, which most ratings files contain, several times faster than Arrow does.

Regular rows are single lines of UTF-8 that have the same number of fields, and in which quotes only enclose unpadded
fields. Any other input is left to the Arrow parser, which also reports all errors.
"""

from collections.abc import Mapping, Sequence
from threading import Event, Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from lasgd.io.buffers import Content, find_chunk_boundaries
from lasgd.io.delimited.builders import BuilderFactory, ColumnBuilder
from lasgd.io.delimited.dialect import is_utf8_text
from lasgd.runtime.arrays import compute_offsets
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.threads import choose_thread_count, map_in_threads

if TYPE_CHECKING:
    from lasgd.io.delimited import _native_parser
else:
    _native_parser = KernelModule("lasgd.io.delimited._native_parser")

# A chunk and the offsets of its fields stay in cache while each of its columns is converted.
_CHUNK_BYTES = 1 << 18
# The kernel has 32-bit offsets.
_MAX_CHUNK_BYTES = 1 << 30


def parse_regular_rows(
    content: Content, start: int, separator: str, column_count: int, factories: Mapping[int, Sequence[BuilderFactory]]
) -> dict[int, Any] | None:
    """Returns columns of the rows from offset `start` on, by position, or None if they cannot be parsed here.

    Each position in `factories` gets the first of its builders that accepts all fields.
    """
    tail = content[max(start, len(content) - 64) :]
    end = len(content) - len(tail) + len(tail.rstrip(b"\r\n"))
    if end <= start:
        return None
    # Each column of each chunk costs a Python call, so a wide table has larger chunks.
    boundaries = find_chunk_boundaries(content, start, end, _CHUNK_BYTES * (1 + len(factories) // 64))
    text = np.frombuffer(content, np.uint8, end)
    # Below 4 MB, starting a pool and then restarting the OpenMP threads takes longer than it saves.
    threads = min(choose_thread_count((end - start) // 256), len(boundaries) - 1)
    # The last line gets a line feed that is outside `text`.
    boundaries[-1] += 1
    # This pass finds most irregular rows before any time is spent on conversion.
    row_counts = _native_parser.count_rows(text, separator.encode(), column_count, np.array(boundaries), threads)
    if not row_counts.all():
        return None
    row_offsets = compute_offsets(row_counts).tolist()
    columns = [_Column(position, candidates, row_offsets[-1]) for position, candidates in factories.items()]
    # The instruction set is selected for this thread, and not for those of the pool.
    create_chunk, is_declined = _native_parser.Chunk, Event()

    def try_chunk(index: int) -> bool:
        chunk_text, rows = text[boundaries[index] : boundaries[index + 1] - 1], slice(*row_offsets[index : index + 2])
        if len(chunk_text) > _MAX_CHUNK_BYTES or not is_utf8_text(chunk_text):
            return False
        chunk = create_chunk(chunk_text, separator.encode(), rows.stop - rows.start, column_count)
        return chunk.is_regular and all(column.add_chunk(index, chunk, rows) for column in columns)

    def parse_chunk(index: int) -> None:
        if not is_declined.is_set() and not try_chunk(index):
            is_declined.set()

    # A column that changes its builder must add the earlier chunks again.
    indices = set(range(len(boundaries) - 1))
    while pending := sorted(set().union(*(indices - column.added_indices for column in columns))):
        map_in_threads(parse_chunk, pending, min(threads, len(pending)))
        if is_declined.is_set():
            return None
    return {column.position: column.builder.build_column() for column in columns}


class _Column:
    """Replaces its builder by the next one whenever a chunk is rejected. It is thread-safe."""

    def __init__(self, position: int, factories: Sequence[BuilderFactory], row_count: int) -> None:
        self.position, self._lock = position, Lock()
        self._builders = (create_builder(position, row_count) for create_builder in factories)
        self.builder: ColumnBuilder = next(self._builders)
        self.added_indices: set[int] = set()

    def add_chunk(self, index: int, chunk: _native_parser.Chunk, rows: slice) -> bool:
        """Returns False if no builder accepts the chunk."""
        while True:
            with self._lock:
                builder, added_indices = self.builder, self.added_indices
            if index in added_indices or builder.add_chunk(chunk, rows):
                added_indices.add(index)
                return True
            with self._lock:
                if builder is self.builder:
                    if (next_builder := next(self._builders, None)) is None:
                        return False
                    self.builder, self.added_indices = next_builder, set()
