"""Converts a column of times to numbers or datetime64 values that sort in chronological order."""

import re
from contextlib import suppress

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from lasgd.data.arrow import to_arrow, to_numpy
from lasgd.data.columns import Column, InvalidEntryError, as_array, as_text, cast_text, decode_arrow, reject_entries
from lasgd.data.text import cast_in_threads, narrow_column, normalize_numbers
from lasgd.runtime.arrays import Array, BoolArray

# Matches a number of at least 9 digits with thousands separators. Their repetition rules out a decimal separator.
GROUPED_TIME_REGEX = r"(?=.{11})\d{1,3}(?P<separator>[,.' \xa0\u202f])\d{3}(?:(?P=separator)\d{3})+(?:[.,]\d+)?"
_UTC_SUFFIX_PATTERN = r" ?(UTC|GMT)$"
_DATE_PATTERN = (
    r"^(?P<first>\d{1,4})[-/.](?P<second>\d\d?)[-/.](?P<third>\d{1,4})"
    r"(?:,?[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?)?"
    r"(?: ?(?:Z|UTC|GMT))?$"
)
_INVALID_TIME = "the time {!r} is neither a number nor a date such as 2024-01-31 18:00:00"
# As in POSIX, the two-digit years from this one on are in the 20th century.
_CENTURY_PIVOT = 69


def as_times(column: Column) -> Array:
    """Raises `InvalidEntryError` for a time that is missing or cannot be parsed."""
    times = as_array(column, "times")
    if isinstance(times, np.ndarray) and times.dtype.kind in "UST":
        times = times.astype(str).astype(object)
    if isinstance(times, np.ndarray) and times.dtype.kind == "O":
        times = as_array(pa.array(times, from_pandas=True), "times")
    if not isinstance(times, np.ndarray):
        reject_entries(to_numpy(times.is_null()), "the time is missing")
        return _parse_text(times)
    if times.dtype.kind not in "iufM":
        raise TypeError(f"times must be numbers or dates, got {times.dtype}")
    reject_entries(np.isnan(times), "the time is missing")
    return times


def as_times_with_gaps(column: Array | pa.ChunkedArray, is_missing: BoolArray | None) -> Array:
    """As `as_times`, where the entries that `is_missing` marks become the oldest possible time."""
    if is_missing is None:
        return as_times(column)
    positions = np.flatnonzero(~is_missing)
    if not len(positions):
        raise InvalidEntryError("every time is missing", 0)
    try:
        present = as_times(column[positions] if isinstance(column, np.ndarray) else column.take(to_arrow(positions)))
    except InvalidEntryError as error:
        raise InvalidEntryError(error.reason, int(positions[error.position])) from None
    present = present.astype(np.int64) if present.dtype.kind in "iu" else present
    oldest = {"M": "NaT", "f": -np.inf, "i": np.iinfo(np.int64).min}[present.dtype.kind]
    times = np.full(len(is_missing), oldest, present.dtype)
    times[positions] = present
    return times


def join_date_and_clock(dates: Column, clocks: Column) -> pa.ChunkedArray:
    """Returns text. A missing clock time leaves the date alone, and a missing date gives a null."""
    dates, clocks = (
        decode_arrow(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([pa.array(column)]))
        for column in (dates, clocks)
    )
    days = pc.replace_substring_regex(as_text(dates), r"[ T].*|$", " ", max_replacements=1)
    empty = pc.utf8_slice_codeunits(days, 0, 0)
    joined = pc.binary_join_element_wise(days, pc.coalesce(as_text(clocks), empty), empty)
    return pc.replace_substring_regex(joined, r"^ .*| $", "")


def get_sort_keys(times: Array) -> Array:
    """A view in which a missing date is the oldest; NumPy sorts NaT last."""
    return times.view(np.int64) if times.dtype.kind == "M" else times


def concatenate_times(chunks: list[Array]) -> Array:
    if chunks[0].dtype.kind == "M" and len({chunk.dtype for chunk in chunks}) > 1:
        # NumPy would convert to the finest unit, and nanoseconds overflow outside the years 1678 to 2262.
        chunks = [chunk.astype("datetime64[us]") for chunk in chunks]
    return np.concatenate(chunks)


def _parse_text(text: pa.ChunkedArray) -> Array:
    if len(text) and (match := re.fullmatch(GROUPED_TIME_REGEX, text[0].as_py())):
        text = normalize_numbers(text, match["separator"], "." if match["separator"] == "," else ",")
    if isinstance(numbers := narrow_column(text), np.ndarray):
        return numbers
    with suppress(pa.ArrowInvalid):
        text[:1].cast(pa.float64())
        return as_times(cast_text(text, pa.float64(), _INVALID_TIME.format))
    # Microseconds cover every year; nanoseconds are tried for longer fractions.
    for unit in ("us", "ns"):
        for data_type in (pa.timestamp(unit), pa.timestamp(unit, "UTC")):
            with suppress(pa.ArrowInvalid):
                text[:1].cast(data_type)
                return to_numpy(cast_in_threads(text, data_type))
    # The other forms need regular expressions, so each distinct time is parsed once.
    encoded = text.combine_chunks().dictionary_encode()
    indices = to_numpy(encoded.indices)
    try:
        return _parse_distinct_text(encoded.dictionary)[indices]
    except InvalidEntryError as error:
        raise InvalidEntryError(error.reason, int((indices == error.position).argmax())) from None


def _parse_distinct_text(text: pa.LargeStringArray) -> Array:
    with suppress(pa.ArrowInvalid):
        zoned = pc.replace_substring_regex(text, _UTC_SUFFIX_PATTERN, "Z")
        zoned = pc.replace_substring_regex(zoned, r" ([+-]\d\d:?\d\d)(?:Z)?$", r"\1")
        return to_numpy(zoned.cast(pa.timestamp("us", "UTC")))
    fields = pc.extract_regex(text, _DATE_PATTERN)
    _reject_text(text, to_numpy(fields.is_null()))
    first, second, third, hour, minute, seconds = (
        to_numpy(pc.utf8_lpad(fields.field(index), 1, "0").cast(pa.float64())) for index in range(6)
    )
    is_year_first = to_numpy(pc.utf8_length(fields.field("first"))) > 2
    _reject_text(text, is_year_first != is_year_first[0])
    year, month, day = (
        (first, second, third) if is_year_first[0] else (third, *_order_month_and_day(first, second, text))
    )
    year = np.where(year < 100, year + np.where(year < _CENTURY_PIVOT, 2000, 1900), year)
    is_am, is_pm = (to_numpy(pc.starts_with(fields.field("half"), half, ignore_case=True)) for half in "ap")
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).view("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64).view("timedelta64[D]")
    is_invalid_clock = (hour > np.where(is_am | is_pm, 12, 23)) | (minute > 59) | (seconds >= 61)
    _reject_text(text, (month < 1) | (month > 12) | (days.astype("datetime64[M]") != months) | is_invalid_clock)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    microseconds = np.rint(((hour * 60 + minute) * 60 + seconds) * 1e6).astype(np.int64)
    times: Array = days + microseconds.view("timedelta64[us]")
    return times


def _order_month_and_day(first: Array, second: Array, text: pa.LargeStringArray) -> tuple[Array, Array]:
    """A number above 12 is a day. If both positions have one, the caller rejects the month."""
    if (second > 12).any() or (first == second).all():
        return first, second
    if (first > 12).any():
        return second, first
    position = int((first != second).argmax())
    raise InvalidEntryError(
        f"the date {text[position].as_py()!r} may have the month or the day first, and no other date settles it; "
        "write the dates as year-month-day",
        position,
    )


def _reject_text(text: pa.LargeStringArray, is_invalid: BoolArray) -> None:
    if is_invalid.any():
        position = int(is_invalid.argmax())
        raise InvalidEntryError(_INVALID_TIME.format(text[position].as_py()), position)
