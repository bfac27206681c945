"""Inspects Arrow text columns, and parses numbers from them.

An integer is *canonical* if it is written exactly as Python prints it, so that parsing it loses no information.
"""

from collections.abc import Iterable

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import to_arrow, to_numpy
from lasgd.data.ids import _keys
from lasgd.runtime.arrays import Array, BoolArray, Int64Array
from lasgd.runtime.threads import choose_thread_count, map_in_threads


def get_buffers(text: pa.LargeStringArray) -> tuple[Int64Array, Array]:
    """Returns the `len(text) + 1` offsets of the entries, and the bytes that they index."""
    _, offsets, content = text.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return offsets, np.frombuffer(content or b"", np.uint8, offsets[-1])


def contains_byte(text: pa.LargeStringArray | pa.ChunkedArray, byte: bytes) -> bool:
    return any(_keys.contains_byte(content[offsets[0] :], ord(byte)) for offsets, content in _list_buffers(text))


def has_matching_entry(
    text: pa.LargeStringArray | pa.ChunkedArray, entries: Iterable[str], prefixes: Iterable[str]
) -> bool:
    """Returns whether an entry of `text` is one of `entries`, or starts with one of the non-empty `prefixes`."""
    patterns = frozenset(map(str.encode, entries)), tuple(map(str.encode, prefixes))
    return any(_keys.has_matching_entry(*buffers, *patterns) for buffers in _list_buffers(text))


def may_have_empty_entry(text: pa.LargeStringArray | pa.ChunkedArray) -> bool:
    """Returns whether an entry has no bytes, as a null may. Comparing offsets avoids an array of lengths."""
    return any((offsets[1:] == offsets[:-1]).any() for offsets, _ in _list_buffers(text))


def parse_canonical_integers(text: pa.LargeStringArray, numbers: Array) -> BoolArray:
    """Writes each canonical integer that fits the dtype of `numbers` into it, and returns the mask of those entries."""
    is_canonical = np.zeros(len(text), np.bool_)
    if len(text) and len((buffers := get_buffers(text))[1]):
        _keys.parse_canonical_integers(*buffers, numbers, is_canonical.view(np.uint8))
    return is_canonical


def narrow_chunk(text: pa.LargeStringArray) -> pa.Array:
    """Returns `text` as int32 or int64 if every entry is a canonical integer, and otherwise unchanged."""
    if not _may_be_integers(text):
        return text
    for dtype in (np.int32, np.int64):
        numbers = np.empty(len(text), dtype)
        if not text.null_count and parse_canonical_integers(text, numbers).all():
            return to_arrow(numbers)
    return text


def unify_chunks(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Casts chunks from `narrow_chunk` to the narrowest type that holds all of them."""
    chunk_types = {chunk.type for chunk in chunks}
    common_type = next((wide for wide in (pa.large_string(), pa.int64()) if wide in chunk_types), pa.int32())
    return pa.chunked_array(
        [chunk if chunk.type == common_type else chunk.cast(common_type) for chunk in chunks], common_type
    )


def narrow_column(text: pa.ChunkedArray) -> Array | pa.ChunkedArray:
    """Returns `text` as a NumPy array if every entry is a canonical integer, and otherwise unchanged."""
    if not _may_be_integers(text):
        return text
    chunks = map_in_threads(narrow_chunk, text.chunks, choose_thread_count(len(text) // 16))
    return text if any(chunk.type == text.type for chunk in chunks) else to_numpy(unify_chunks(chunks))


def cast_in_threads(text: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray:
    threads = choose_thread_count(len(text) // 16)
    return pa.chunked_array(map_in_threads(lambda chunk: chunk.cast(data_type), text.chunks, threads), data_type)


def normalize_numbers(text: pa.ChunkedArray, thousands_separator: str, decimal: str) -> pa.ChunkedArray:
    """Removes the thousands separators from `text`, and replaces its `decimal` separator by a point."""
    text = pc.replace_substring_regex(text, rf"\Q{thousands_separator}\E(\d{{3}})\b", r"\1")
    return pc.replace_substring(text, decimal, ".")


def _list_buffers(text: pa.LargeStringArray | pa.ChunkedArray) -> list[tuple[Int64Array, Array]]:
    return [get_buffers(chunk) for chunk in getattr(text, "chunks", [text]) if len(chunk)]


def _may_be_integers(text: pa.LargeStringArray | pa.ChunkedArray) -> bool:
    """Tests only the first entry, which rules out most text columns."""
    return not len(text) or (text[0].as_py() or "").lstrip("-").isdecimal()
