"""Validates the caller's columns (lists, arrays, series) and converts them to the types that the package uses."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from numbers import Integral, Real
from string.templatelib import Template
from typing import Any
lazy import uuid

import numpy as np
lazy import pyarrow as pa

from lasgd.data.arrow import to_arrow, to_arrow_text, to_numpy
from lasgd.data.ids.dictionary_column import DictionaryColumn, expand_column, get_entries
from lasgd.data.text import cast_in_threads, narrow_column
from lasgd.runtime.arrays import Array, BoolArray, Float32Array, Int64Array
from lasgd.runtime.messages import OptionError, escape_text

# Any one-dimensional sequence: a list, a NumPy or Arrow array, or a pandas or polars series.
type Column = Any
# The result of `as_table_ids`: int32 or int64 numbers, Arrow text, or text that a reader has hashed.
type IdColumn = Array | pa.ChunkedArray | DictionaryColumn

_SCALAR_TYPES = (int, str, np.generic, float, bytes)
_ID_DTYPES = (np.dtype(np.int32), np.dtype(np.int64))
_VALUE_DTYPES = (np.dtype(np.float32),)


class InvalidEntryError(OptionError):
    """The entry at `position` of a column is invalid. `Table.locate_errors` replaces the position by a location."""

    def __init__(self, reason: Template | str, position: int) -> None:
        super().__init__(t"position {position:,}: {reason}")
        self.reason = reason
        self.position = position

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason, self.position)


def as_ids(column: Column, noun: str) -> Array | pa.ChunkedArray:
    """Returns contiguous int32 or int64 numbers if every id is a canonical integer that fits, and otherwise text."""
    if _is_kernel_ready(column, _ID_DTYPES):
        return column
    ids = as_array(column, f"{noun} ids")
    if not isinstance(ids, np.ndarray):
        if ids.null_count:
            reject_entries(to_numpy(ids.is_null()), f"the {noun} id is missing")
        return narrow_column(ids)
    if _is_kernel_ready(ids, _ID_DTYPES):
        return ids
    if ids.dtype.kind == "f":
        ids = _convert_float_ids(ids, noun)
    if ids.dtype.kind in "iu" and (ids.dtype.itemsize < 8 or ids.dtype.kind == "i" or np.all(ids < 2**63)):
        return np.require(ids, np.int32 if np.can_cast(ids.dtype, np.int32) else np.int64, ["C", "A"])
    if ids.dtype.kind not in "uUSTO":
        raise TypeError(f"{noun} ids must be integers or text, got {ids.dtype}")
    return narrow_column(_convert_object_ids(ids.tolist(), noun))


def as_table_ids(column: Column, noun: str) -> IdColumn:
    """As `as_ids`, but a `DictionaryColumn` stays one unless all its ids are integers."""
    if not isinstance(column, DictionaryColumn):
        return as_ids(column, noun)
    entries = narrow_column(get_entries(column))
    return column.map_codes(entries) if isinstance(entries, np.ndarray) else column


def as_text(ids: IdColumn | pa.Array) -> pa.ChunkedArray:
    """Returns integer or text ids as Arrow text."""
    text = (to_arrow(ids) if isinstance(ids, np.ndarray) else expand_column(ids)).cast(pa.large_string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def concatenate_ids(columns: Sequence[Column]) -> IdColumn:
    """Concatenates columns from `as_ids`. Integers become text if any column is text."""
    if all(isinstance(column, np.ndarray) for column in columns):
        return np.concatenate(columns)
    if all(isinstance(column, DictionaryColumn) for column in columns):
        return DictionaryColumn.concatenate(columns)
    chunks = [chunk for column in columns for chunk in as_text(column).chunks]
    return narrow_column(pa.chunked_array(chunks, pa.large_string()))


def is_scalar(ids: Column) -> bool:
    return isinstance(ids, _SCALAR_TYPES)


def as_values(column: Column) -> Float32Array:
    if _is_kernel_ready(column, _VALUE_DTYPES):
        return np.asarray(column)
    values = as_array(column, "ratings")
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biufO":
        raise TypeError("ratings must be numbers; convert text to numbers first")
    if _is_kernel_ready(values, _VALUE_DTYPES):
        return values
    try:
        with np.errstate(over="ignore"):
            return np.require(values, np.float32, ["C", "A"])
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"ratings must be numbers: {error}") from None


def check_finite(values: Float32Array) -> tuple[float, float]:
    """Returns the minimum and the maximum."""
    minimum, maximum = float(values.min()), float(values.max())
    if not (math.isfinite(minimum) and math.isfinite(maximum)):
        reason = "the rating is NaN, infinite or too large for float32; remove or correct such ratings"
        reject_entries(~np.isfinite(values), reason)
    return minimum, maximum


def cast_text(
    text: pa.ChunkedArray, data_type: pa.DataType, format_reason: Callable[[str], Template | str]
) -> pa.ChunkedArray:
    """Parses `text` as `data_type`. On failure, `format_reason` receives the first entry that does not parse."""
    try:
        return cast_in_threads(text, data_type)
    except pa.ArrowInvalid:
        # Arrow does not report the position of the failure, so it is found by bisection.
        start, end = 0, len(text)
        while end - start > 1:
            middle = (start + end) // 2
            start, end = (middle, end) if _can_cast(text[start:middle], data_type) else (start, middle)
        raise InvalidEntryError(format_reason(text[start].as_py()), start) from None


def _is_kernel_ready(column: Column, dtypes: tuple[np.dtype[Any], ...]) -> bool:
    """Tests for the fast path, since the general conversion of a short column takes longer than its use."""
    if type(column) is not np.ndarray or column.ndim != 1 or column.dtype not in dtypes:
        return False
    return bool((flags := column.flags).c_contiguous and flags.aligned)


def _can_cast(text: pa.ChunkedArray, data_type: pa.DataType) -> bool:
    try:
        text.cast(data_type)
    except pa.ArrowInvalid:
        return False
    return True


def as_array(column: Column, description: str) -> Array | pa.ChunkedArray:
    """Returns a one-dimensional NumPy array, or Arrow text. `description` names the column in errors."""
    if isinstance(column, str | bytes | Set | Mapping) or not isinstance(column, Iterable):
        raise TypeError(f"{description} must be a list or an array, got a {type(column).__name__}")
    if type(column) is not np.ndarray and isinstance(column, np.ndarray) and np.ma.isMaskedArray(column):
        reject_entries(np.ma.getmaskarray(column).ravel(), f"one of the {description} is masked")
    if _is_arrow(column):
        decoded = decode_arrow(_wrap_arrow(column, description))
        return decoded if decoded.type == pa.large_string() else to_numpy(decoded)
    array = np.asarray(column) if hasattr(column, "__array__") else _convert_objects(list(column))
    if array.ndim != 1:
        raise ValueError(f"{description} must be one-dimensional, got the shape {array.shape}")
    return array


def as_table_column(column: Column, description: str) -> Array | pa.ChunkedArray | DictionaryColumn:
    """As `as_array`, but Arrow data stays in Arrow, so that its nulls can be found and removed."""
    if isinstance(column, DictionaryColumn):
        return column
    return decode_arrow(_wrap_arrow(column, description)) if _is_arrow(column) else as_array(column, description)


def decode_arrow(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Converts dictionaries, decimals, UUIDs and every kind of text to plain numbers or `large_string`."""
    data_type = column.type
    if pa.types.is_primitive(data_type) or pa.types.is_large_string(data_type):
        return column
    if pa.types.is_dictionary(data_type):
        # Arrow cannot decode a dictionary of string views, which polars produces, in one step.
        value_type = pa.large_string() if data_type.value_type == pa.string_view() else data_type.value_type
        return decode_arrow(column.cast(pa.dictionary(data_type.index_type, value_type)).cast(value_type))
    if data_type in (pa.uuid(), pa.binary(16)):
        encoded = column.cast(pa.binary(16)).combine_chunks().dictionary_encode()
        text = to_arrow_text([str(uuid.UUID(bytes=entry)) for entry in encoded.dictionary.to_pylist()])
        return pa.chunked_array([text.take(encoded.indices)])
    if pa.types.is_decimal(data_type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return column.cast(pa.float64() if data_type.scale else pa.large_string())
    if data_type in (pa.string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()):
        return column.cast(pa.large_string())
    return column


def _is_arrow(column: Column) -> bool:
    has_interface = hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__")
    return has_interface and not isinstance(getattr(column, "dtype", None), np.dtype)


def _wrap_arrow(column: Column, description: str) -> pa.ChunkedArray:
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    elif not isinstance(column, pa.ChunkedArray):
        column = pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [pa.array(column)])
    if pa.types.is_nested(column.type):
        raise ValueError(f"{description} must be a single column, got {escape_text(column.type)}")
    return column


def _convert_objects(objects: list[object]) -> Array:
    # NumPy would convert 7.0 in [7.0, "a"] to "7.0" and round [2**63, -1], so it converts only lists of one type.
    types = set(map(type, objects))
    if types == {float} or (len(types) == 1 and issubclass(next(iter(types)), np.generic)):
        return np.array(objects)
    try:
        if types <= {int}:
            return np.array(objects, np.int64)
    except OverflowError:
        pass
    return np.fromiter(objects, object, len(objects))


def _convert_object_ids(objects: list[Any], noun: str) -> pa.ChunkedArray:
    if set(map(type, objects)) != {str}:
        objects = [_format_id(entry, noun, position) for position, entry in enumerate(objects)]
    return pa.chunked_array([to_arrow_text(objects)])


def _format_id(entry: object, noun: str, position: int) -> str:
    if isinstance(entry, str):
        return entry
    if isinstance(entry, bytes):
        return entry.decode()
    if isinstance(entry, Integral) and not isinstance(entry, bool):
        return str(entry)
    if isinstance(entry, Real) and not isinstance(entry, bool):
        return str(_convert_float_ids(np.array([entry]), noun, position)[0])
    if entry is None or entry is getattr(sys.modules.get("pandas"), "NA", None):
        raise InvalidEntryError(f"the {noun} id is missing", position)
    if isinstance(entry, uuid.UUID):
        return str(entry)
    raise TypeError(f"{noun} ids must be integers or text, got {entry!r} at position {position:,}")


def _convert_float_ids(ids: Array, noun: str, offset: int = 0) -> Int64Array:
    reject_entries(np.isnan(ids), f"the {noun} id is missing", offset)
    is_inexact = np.abs(ids) >= 2.0 ** min(np.finfo(ids.dtype).nmant + 1, 63)
    reason = f"the {noun} id is too large for {ids.dtype} to represent exactly; pass ids as integers or text"
    reject_entries(is_inexact, reason, offset)
    reason = f"the {noun} id is not an integer; check the order of the columns, or pass ids as text"
    reject_entries(ids != np.floor(ids), reason, offset)
    return ids.astype(np.int64)


def reject_entries(is_invalid: BoolArray, reason: str, offset: int = 0) -> None:
    """Raises an `InvalidEntryError` for the first entry that `is_invalid` marks, if there is one."""
    if is_invalid.any():
        raise InvalidEntryError(reason, offset + int(is_invalid.argmax()))
