"""What the first entries of a column say about its role."""

import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from string.templatelib import Template

from lasgd.data.tables.column_names import ColumnName
from lasgd.data.times import GROUPED_TIME_REGEX
from lasgd.runtime.messages import Option, OptionError

_NUMBER_PATTERN = re.compile(r"[+-]?(\d++[.,]?+\d*+|[.,]\d++)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_VALUE_PATTERN = re.compile(rf"{_NUMBER_PATTERN.pattern}|-?[\d.,]+\d|true|false|yes|no|t|f", re.IGNORECASE)
_DAY_OR_MONTH = r"(0?[1-9]|[12]\d|3[01])"
_DATE_PATTERN = re.compile(
    rf"(\d{{4}}([-/.]){_DAY_OR_MONTH}\2{_DAY_OR_MONTH}"
    rf"|{_DAY_OR_MONTH}[-/.]{_DAY_OR_MONTH}[-/.](19|20)\d\d|{_DAY_OR_MONTH}/{_DAY_OR_MONTH}/\d\d)(?P<clock>,?[ T].*)?"
)
# Unix times from 1973 on in any unit, also with thousands separators, and dates without separators.
_NUMERIC_TIME_PATTERN = re.compile(rf"\d{{9,19}}(\.\d*)?|(19|20)\d\d[01]\d[0-3]\d|{GROUPED_TIME_REGEX}")
# Unix times from 2001 to 2033, in seconds, milliseconds, microseconds or nanoseconds.
_RECENT_UNIX_TIME_PATTERN = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d*)?")
_CLOCK_PATTERN = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_INTEGER_PATTERN = re.compile(r"-?\d{1,30}(\.0*)?")
_FRACTION_PATTERN = re.compile(r"-?\d+[.,]\d*[1-9]0*")
# Rating scales end at or below this, and ids soon exceed it.
_MAX_SCALE_VALUE = 100
_MIN_EVIDENCE_ROWS = 10
_MAX_DISPLAYED_COLUMNS = 12

_MISSING_MARKERS = ("", "na", "n/a", "nan", "null", "none", "\\n", "#n/a")
# Each marker in any case.
MISSING_SPELLINGS = frozenset(
    "".join(letters) for marker in _MISSING_MARKERS for letters in product(*zip(marker, marker.upper(), strict=True))
)
WIDE_HINT = t", or {Option('format', 'wide')} if each column is an item"
EVENTS_HINT = t", or {Option('value', False)} to read each row as one event"


def is_number(entry: str) -> bool:
    return bool(_NUMBER_PATTERN.fullmatch(entry))


def is_missing(entry: str) -> bool:
    return entry in MISSING_SPELLINGS


class SampledColumn:
    """A column's position, its name if the table has a header, and the text of its first entries."""

    def __init__(self, position: int, header: str | None, entries: Sequence[str]) -> None:
        self.position, self.header, self.entries = position, header, entries
        self.name = ColumnName(header or "")

    @cached_property
    def present_entries(self) -> list[str]:
        return [entry for entry in self.entries if entry not in MISSING_SPELLINGS]

    @property
    def distinct_count(self) -> int:
        return len(set(self.entries))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it could hold values: numbers or booleans, or nothing but missing values."""
        if self._text.isdecimal():
            return True
        return 2 * self._count_matches(_VALUE_PATTERN) >= len(self.present_entries) and not self.is_date

    @cached_property
    def is_date(self) -> bool:
        return any(mark in self._text for mark in "-/.") and self._matches_most(_DATE_PATTERN)

    @property
    def is_date_without_clock(self) -> bool:
        matches = filter(None, map(_DATE_PATTERN.fullmatch, self.present_entries))
        return self.is_date and not any(re.search("[1-9]", match["clock"] or "") for match in matches)

    @cached_property
    def is_time(self) -> bool:
        return self.is_date or self._matches_most(_NUMERIC_TIME_PATTERN)

    @property
    def is_recent_unix_time(self) -> bool:
        return self.matches_all(_RECENT_UNIX_TIME_PATTERN)

    @cached_property
    def is_clock(self) -> bool:
        return ":" in "".join(self.entries) and self._matches_most(_CLOCK_PATTERN)

    @property
    def has_fractions(self) -> bool:
        return not self._text.isdecimal() and self.is_numeric and any(map(_FRACTION_PATTERN.fullmatch, self.entries))

    @property
    def is_row_numbers(self) -> bool:
        return len(self.entries) > 2 and any(
            all(entry == str(number) for number, entry in enumerate(self.entries, start)) for start in (0, 1)
        )

    @property
    def is_rating_like(self) -> bool:
        """Whether its entries are numbers that could not be, or are unlikely to be, the ids of a real table."""
        return self.is_numeric and (self._integers is None or max(map(abs, self._integers)) <= 10)

    @property
    def has_large_integers(self) -> bool:
        """Whether its entries are ids or counts, and not ratings."""
        return self._integers is not None and max(self._integers) > _MAX_SCALE_VALUE

    @property
    def has_only_large_integers(self) -> bool:
        """Whether its entries are ids: a column of counts has small ones too."""
        return len(self.present_entries) >= _MIN_EVIDENCE_ROWS and min(self._integers or [0]) > _MAX_SCALE_VALUE

    def matches_all(self, pattern: re.Pattern[str]) -> bool:
        return bool(self.present_entries) and all(map(pattern.fullmatch, self._entry_counts))

    def describe(self) -> str:
        examples = ", ".join(map(reprlib.repr, list(dict.fromkeys(self.entries))[:3]))
        return f"{self.position if self.header is None else reprlib.repr(self.header)} ({examples})"

    @cached_property
    def _text(self) -> str:
        """The entries concatenated. Its characters settle most tests much faster than a pattern on each entry."""
        return "".join(self.present_entries)

    @cached_property
    def _entry_counts(self) -> Counter[str]:
        return Counter(self.present_entries)

    @cached_property
    def _integers(self) -> list[int] | None:
        if not self.matches_all(_INTEGER_PATTERN):
            return None
        return [int(entry.partition(".")[0]) for entry in self._entry_counts]

    def _matches_most(self, pattern: re.Pattern[str]) -> bool:
        return 2 * self._count_matches(pattern) > len(self.present_entries)

    def _count_matches(self, pattern: re.Pattern[str]) -> int:
        return sum(map(self._entry_counts.__getitem__, filter(pattern.fullmatch, self._entry_counts)))


class AmbiguousColumnsError(OptionError):
    """The evidence leaves more than one reading of a table's columns."""


def create_ambiguity_error(
    cause: str, columns: Sequence[SampledColumn], roles: Sequence[str], alternative: Template | str = ""
) -> AmbiguousColumnsError:
    """An error that shows `columns` with sample entries, and names the options for `roles`."""
    descriptions = [column.describe() for column in columns[:_MAX_DISPLAYED_COLUMNS]]
    if len(columns) > _MAX_DISPLAYED_COLUMNS:
        descriptions.append(f"and {len(columns) - _MAX_DISPLAYED_COLUMNS:,} more")
    options = [Option(role) for role in roles]
    return AmbiguousColumnsError(t"{cause}. The columns are {', '.join(descriptions)}; set {options}{alternative}")
