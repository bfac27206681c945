"""Finds missing entries: nulls, blanks, and numbers that stand for "no rating"."""

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import to_numpy
from lasgd.data.columns import InvalidEntryError
from lasgd.data.ids.dictionary_column import DictionaryColumn, get_entries
from lasgd.data.text import may_have_empty_entry
from lasgd.runtime.arrays import Array, BoolArray, Float32Array
from lasgd.runtime.messages import Option

# The numbers that data sets conventionally write for "not rated".
_LARGE_SENTINELS = (-9999, -999, -99, 99, 999, 9999)
# Fewer distinct ratings than this do not show a scale that a sentinel could stand apart from.
_MIN_SCALE_SIZE = 3


def compute_missing_mask(column: Array | pa.ChunkedArray | DictionaryColumn) -> BoolArray | None:
    """Marks nulls, NaN, NaT and empty text. Returns None if there are none."""
    if isinstance(column, DictionaryColumn):
        is_blank = compute_missing_mask(get_entries(column))
        return None if is_blank is None else column.codes == int(is_blank.argmax())
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fM":
            mask = np.isnan(column) if len(column) and np.isnan(column.min()) else None
        else:
            mask = column == "" if column.dtype.kind in "OU" else None
    elif column.type == pa.large_string():
        if not column.null_count and not may_have_empty_entry(column):
            return None
        lengths = pc.binary_length(column)
        mask = ~to_numpy(pc.and_kleene(lengths.is_valid(), lengths.cast(pa.bool_())))
    elif column.null_count or (pa.types.is_floating(column.type) and any(map(_has_nan, column.chunks))):
        mask = to_numpy(column.is_null(nan_is_null=True))
    else:
        mask = None
    return mask if mask is not None and mask.any() else None


def is_float_column(column: Array | pa.ChunkedArray) -> bool:
    """Returns whether `column` has only floats, so that only NaN can be missing."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind == "f"
    return pa.types.is_floating(column.type) and not column.null_count


def _has_nan(chunk: pa.Array) -> bool:
    # NumPy's minimum propagates NaN, and is three times as fast as building a mask.
    return bool(np.isnan(to_numpy(chunk).min(initial=0)))


def check_no_sentinel(values: Float32Array, minimum: float, maximum: float) -> None:
    """Raises if an extreme value is a conventional sentinel that stands apart from the scale of the others."""
    for candidate in (minimum, maximum):
        if candidate not in _LARGE_SENTINELS and not candidate == minimum == -1:
            continue
        others = values[values != candidate]
        if not len(others):
            continue
        low, high = float(others.min()), float(others.max())
        # -1 continues a scale of integers that includes 0, and mirrors a scale that ends at 1.
        is_apart = low > 0 if candidate == -1 else 5 * max(-low, high) <= abs(candidate)
        if is_apart and len(np.unique(others)) >= _MIN_SCALE_SIZE:
            raise InvalidEntryError(
                t"the value {candidate:g} stands apart from the others, which range from {low:g} to {high:g}, so it "
                t"may mean 'not rated'; set {Option('missing_value', int(candidate))} to skip such rows, or "
                t"{Option('missing_value', False)} to keep them",
                int((values == candidate).argmax()),
            )
