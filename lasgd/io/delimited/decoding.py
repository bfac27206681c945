"""Decodes parsed fields as ids and numbers, including the forms that spreadsheets write."""

import re
from collections.abc import Sequence
from contextlib import suppress
from string.templatelib import Template
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import replace_with_nulls, take_rows, to_arrow_text
from lasgd.data.columns import InvalidEntryError, cast_text
from lasgd.data.ids.dictionary_column import DictionaryColumn, get_entries
from lasgd.data.tables.event_weights import EVENT_TYPES_HINT
from lasgd.data.tables.sample import MISSING_SPELLINGS
from lasgd.data.tables.table import ColumnRequest
from lasgd.data.text import cast_in_threads, contains_byte, normalize_numbers
from lasgd.io.delimited.decimals import DECIMAL_POINT_REGEX
from lasgd.io.delimited.tokens import BOOLEAN_PAIRS
from lasgd.io.formulas import unescape_formulas
from lasgd.runtime.arrays import Array
from lasgd.runtime.messages import Option

_VALUE_HINT = t"correct it, or choose a column with {Option('value')}{EVENT_TYPES_HINT}"
_DECIMAL_HINT = t"set {Option('decimal', ',')} or {Option('decimal', '.')}"


def decode_fields(
    fields: dict[int, Any], requests: Sequence[ColumnRequest], decimal: str | None, checks_points: bool
) -> dict[str, Any]:
    """Returns the requested columns by label. `fields` has the parsed columns by position.

    Only the distinct entries of a `DictionaryColumn` are decoded, so an `InvalidEntryError` has a position among those.
    If `checks_points` is true, a number column is parsed as floats only if it is the only one and has no integer.
    """
    if checks_points:
        positions = sorted(position for _, position, column_type in requests if column_type == "number")
        _reject_ambiguous_points([get_entries(fields[position]) for position in positions])
    columns = {}
    for label, position, column_type in requests:
        column = fields[position]
        if column_type != "time" and _is_text(entries := get_entries(column)):
            decoded = _decode_ids(entries, label) if column_type == "id" else _decode_numbers(entries, decimal)
            if decoded is not entries:
                column = take_rows(decoded, column.codes) if isinstance(column, DictionaryColumn) else decoded
        columns[label] = column
    return columns


def _decode_ids(ids: pa.ChunkedArray, noun: str) -> pa.ChunkedArray:
    """Returns `ids` itself if they are read verbatim."""
    if contains_byte(ids, b"+"):
        reason = f"a spreadsheet has rounded this {noun} id; export the ids as text from their source"
        _reject_rows(pc.match_substring_regex(ids, r"^\d[.,]\d{1,10}E\+\d\d$"), reason)
    # pandas writes the id 7 in a float column as 7.0 or 7,0, and NumPy writes it as 7.000000000000000000e+00.
    if _matches_all(ids, r"^(-?\d{1,15}(\.0+|,0))?$"):
        return replace_with_nulls(pc.replace_substring(ids, ",", "."), [""]).cast(pa.float64()).cast(pa.int64())
    if _matches_all(ids, r"^(-?\d\.\d{18}e\+\d\d)?$"):
        return replace_with_nulls(ids, [""]).cast(pa.float64())
    if contains_byte(ids, b"'") and not (unescaped_ids := unescape_formulas(ids)).equals(ids):
        return unescaped_ids
    return ids


def _reject_ambiguous_points(columns: Sequence[pa.ChunkedArray]) -> None:
    """Raises if the only points in `columns` may separate thousands, as in 1.200, and there are also integers."""
    text_columns = list(filter(_is_text, columns))

    def has_match(pattern: str) -> bool:
        return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in text_columns)

    if has_match(DECIMAL_POINT_REGEX):
        return
    # A single column with commas is left to `_decode_numbers`, whose error is more specific.
    if len(columns) == 1 and has_match(","):
        return
    if len(text_columns) < len(columns) or has_match(r"^[+-]?\d+(,\d+)?$|\.\d{3}\."):
        for column in text_columns:
            _reject_rows(
                pc.match_substring_regex(column, r"\d\.\d{3}$"),
                t"the point may be a decimal or a thousands separator; {_DECIMAL_HINT}",
            )


def _decode_numbers(values: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Returns `values` as numbers, with a null for each missing value."""
    if decimal is None:
        with suppress(pa.ArrowInvalid):
            return cast_in_threads(replace_with_nulls(values, MISSING_SPELLINGS), pa.float32())
    if pc.any(pc.match_substring_regex(values, r"^$|[A-Za-z]")).as_py():
        values = _decode_words(values)
    if decimal is None and pc.any(has_comma := pc.match_substring(values, ",")).as_py():
        may_be_thousands = pc.match_substring_regex(values, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
        if pc.all(pc.equal(has_comma, may_be_thousands)).as_py():
            _reject_rows(has_comma, t"the comma may be a decimal or a thousands separator; {_DECIMAL_HINT}")
        _reject_rows(pc.match_substring(values, "."), t"the ratings have both points and commas; {_DECIMAL_HINT}")
        decimal = ","
    if decimal is not None:
        values = normalize_numbers(values, "." if decimal == "," else ",", decimal)
    return cast_text(
        values,
        pa.float32(),
        lambda entry: t"the rating {entry!r} is not a number; {_VALUE_HINT}",
    )


def _decode_words(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replaces missing-value markers by nulls, and booleans by "1" and "0"."""
    values = replace_with_nulls(values, MISSING_SPELLINGS)
    lowercase = pc.ascii_lower(values)
    for pair in BOOLEAN_PAIRS:
        indices = pc.index_in(lowercase, to_arrow_text(list(pair)))
        is_whole_column = indices.null_count == values.null_count
        if indices.null_count < len(values) and (is_whole_column or pair is BOOLEAN_PAIRS[0]):
            return pc.coalesce(pc.take(to_arrow_text(["1", "0"]), indices), values)
    return values


def _is_text(column: Array | pa.ChunkedArray) -> bool:
    return not isinstance(column, np.ndarray) and column.type == pa.large_string()


def _matches_all(column: pa.ChunkedArray, pattern: str) -> bool:
    """Tests the first entry first, which rules out most columns."""
    if not len(column) or not re.match(pattern, column[0].as_py()):
        return False
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def _reject_rows(is_invalid: pa.ChunkedArray, reason: Template | str) -> None:
    """Raises an `InvalidEntryError` for the first row that `is_invalid` marks, if there is one."""
    if pc.any(is_invalid).as_py():
        raise InvalidEntryError(reason, pc.indices_nonzero(is_invalid)[0].as_py())
