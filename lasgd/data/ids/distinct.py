"""Finds and sorts the distinct ids of a column of text, or of integers too sparse for a lookup table."""

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import to_numpy, wrap_text_buffers
from lasgd.data.ids import _keys
from lasgd.data.ids._dictionary import Dictionary
from lasgd.data.text import get_buffers
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.runtime.threads import choose_thread_count

# Integers need an array of offsets, which stays in cache for a batch.
_BATCH_SIZE = 1 << 14


def dictionary_encode(column: Array | pa.ChunkedArray) -> tuple[Int32Array, Array | pa.LargeStringArray]:
    """Returns the code of each entry, and the distinct ids that the codes index, in order of first occurrence."""
    codes, dictionary, position = np.empty(len(column), np.int32), Dictionary(), 0
    for chunk in getattr(column, "chunks", [column]):
        for start in range(0, len(chunk), _BATCH_SIZE):
            offsets, text = _get_entry_bytes(batch := chunk[start : start + _BATCH_SIZE])
            dictionary.encode_entries(text, offsets[:-1], offsets[1:], codes[position : position + len(batch)])
            position += len(batch)
    offsets, text = dictionary.get_buffers()
    if isinstance(column, np.ndarray):
        return codes, text.view(column.dtype).astype(np.int64)
    return codes, wrap_text_buffers(offsets, text)


def compute_sort_order(ids: Array | pa.LargeStringArray) -> Array:
    """Returns the indices that sort the distinct `ids`.

    Most text ids differ within a few bytes after their common prefix. NumPy sorts integers that hold those bytes and
    the index much faster than Arrow sorts text, or than it finds an order, so Arrow sorts only the ties.
    """
    if isinstance(ids, np.ndarray):
        return np.argsort(ids)
    sort_keys, index_bits = np.empty(len(ids), np.uint64), len(ids).bit_length()
    _keys.compute_sort_keys(*get_buffers(ids), index_bits, sort_keys)
    sort_keys.sort()
    order = (sort_keys & (1 << index_bits) - 1).view(np.int64)
    sort_keys >>= index_bits
    if len(tie_positions := (sort_keys[1:] == sort_keys[:-1]).nonzero()[0]):
        is_tied = np.zeros(len(ids), np.bool_)
        is_tied[tie_positions] = is_tied[tie_positions + 1] = True
        ties = order[is_tied]
        order[is_tied] = ties[to_numpy(pc.sort_indices(take_ids(ids, ties)))]
    return order


def take_ids(ids: Array | pa.LargeStringArray, order: Array) -> Array | pa.LargeStringArray:
    """Returns the distinct `ids` at `order`. Arrow's `take` would stall on two cache misses for each text id."""
    if isinstance(ids, np.ndarray):
        return ids[order]
    return wrap_text_buffers(*_keys.gather_text(*get_buffers(ids), order, choose_thread_count(len(order) // 4)))


def _get_entry_bytes(batch: Array | pa.LargeStringArray) -> tuple[Array, Array]:
    """Returns the offsets and the bytes of the entries, treating an integer as a fixed-length byte string."""
    if isinstance(batch, np.ndarray):
        return np.arange(0, batch.nbytes + 1, batch.itemsize), batch.view(np.uint8)
    return get_buffers(batch)
