"""Converts between Arrow and NumPy or Python values without importing pandas.

PyArrow imports pandas, where it is installed, in `pa.array`, `pa.scalar` and `to_numpy`, and whenever a compute
function receives a Python scalar or a NumPy array. That import takes about 0.3 s, longer than most small jobs.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data import _arrow
from lasgd.runtime.arrays import Array, BoolArray, Int64Array


def to_arrow(numbers: Array) -> pa.Array:
    """Wraps an array of integers or floats, without a copy if it is contiguous."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_arrow_mask(mask: BoolArray) -> pa.BooleanArray:
    return to_arrow(mask.view(np.uint8)).cast(pa.bool_())


def to_arrow_text(strings: list[str]) -> pa.LargeStringArray:
    return wrap_text_buffers(*_arrow.encode_strings(strings))


def wrap_text_buffers(offsets: Int64Array, text: Array) -> pa.LargeStringArray:
    """Returns the array whose entry `i` is the UTF-8 bytes `text[offsets[i]:offsets[i + 1]]`."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Array:
    """Returns what `column.to_numpy` does. Only nulls and types that no column of ratings has import pandas."""
    data_type = column.type
    if not column.null_count:
        if pa.types.is_integer(data_type) or pa.types.is_floating(data_type):
            return _concatenate_chunks(column, data_type)
        if pa.types.is_boolean(data_type):
            return _concatenate_chunks(column, pa.uint8()).view(np.bool_)
        if pa.types.is_timestamp(data_type):
            return _concatenate_chunks(column, pa.int64()).view(f"datetime64[{data_type.unit}]")
        if pa.types.is_date64(data_type):
            return _concatenate_chunks(column, pa.int64()).view("datetime64[ms]")
        if pa.types.is_date32(data_type):
            return _concatenate_chunks(column, pa.int32()).astype("datetime64[D]")
        if pa.types.is_large_string(data_type):
            return np.fromiter(column.to_pylist(), object, len(column))
    converted: Array = column.to_numpy(zero_copy_only=False)
    return converted


def replace_with_nulls(text: pa.ChunkedArray, spellings: Iterable[str]) -> pa.ChunkedArray:
    # A Python scalar would import pandas.
    return pc.if_else(pc.is_in(text, to_arrow_text(list(spellings))), pa.nulls(1, text.type)[0], text)


def take_rows(column: Array | pa.Array | pa.ChunkedArray, indices: Array) -> Any:
    return column.take(indices if isinstance(column, np.ndarray) else to_arrow(indices))


def _concatenate_chunks(column: pa.Array | pa.ChunkedArray, numeric_type: pa.DataType) -> Array:
    if column.type != numeric_type:
        column = column.cast(numeric_type)
    chunks = [np.from_dlpack(chunk) for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    if not chunks:
        return np.empty(0, numeric_type.to_pandas_dtype())
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
