"""Tells data rows from blank rows, comments and repeated headers."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

lazy import pyarrow as pa

from lasgd.data.tables.roles import has_role_names
from lasgd.data.tables.sample import is_missing
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.text import has_matching_entry
from lasgd.io.delimited.text import NormalizedText
from lasgd.io.delimited.tokens import is_value
from lasgd.io.sources import BYTE_ORDER_MARK
from lasgd.runtime.messages import Option, OptionError


def _get_case_variants(names: list[str]) -> set[str]:
    return {form for name in names for form in (name, name.lower(), name.upper(), name[:1].upper() + name[1:])}


# A header that differs from the first one is recognized by its first field: one of these, or a leading column name.
_COMMON_FIRST_FIELDS = _get_case_variants(
    [noun + suffix for noun in ("user", "item") for suffix in ("", "Id", "ID", "_id")]
)
_MAX_LEADING_NAMES = 16


class RaggedRowError(OptionError):
    """The rows differ in their number of fields."""


class RowType(Enum):
    DATA = auto()
    IGNORED = auto()
    RAGGED = auto()
    POSSIBLE_COMMENT = auto()
    OTHER_HEADER = auto()


class RowClassifier:
    """Classifies normalized rows by comparing them with the column `names` and the `sample` of each column."""

    def __init__(
        self,
        text: NormalizedText,
        names: list[str] | None,
        sample: Sequence[Sequence[str]],
        comments: bool | None,
        has_hash_ids: bool,
        detects_headers: bool,
    ) -> None:
        self._text, self._names, self._sample = text, names, sample
        self._comments, self._has_hash_ids, self._detects_headers = comments, has_hash_ids, detects_headers

    def classify_row(self, row: str, fields: list[str] | None = None) -> RowType:
        """`fields` are those of `row`, if the caller has them."""
        fields = fields or self._text.split_row(row)
        if not any(fields):
            return RowType.IGNORED
        if self._detects_headers and fields[0].lstrip("# ") in self.header_first_fields:
            row_type = self._classify_header([fields[0].lstrip("# "), *fields[1:]])
            if row_type is RowType.IGNORED or (row_type is not None and not row.startswith("#")):
                return row_type
        if "#" in fields[0] and fields[0].startswith(self.comment_prefix or ()) and not is_missing(fields[0]):
            row_type = self._classify_comment(fields, is_quoted=row.startswith('"'))
            if row_type is not None:
                return row_type
        return RowType.DATA if len(fields) == len(self._sample) else RowType.RAGGED

    def may_have_other_rows(self) -> bool:
        """Returns whether a sampled row may be blank, a comment or a header, judged by the first column alone."""
        first_fields = set(self._sample[0])
        if "" in first_fields or "#" in (text := "".join(first_fields)):
            return True
        return not self.header_first_fields.isdisjoint(map(str.lstrip, first_fields) if " " in text else first_fields)

    def check_row(self, line: int, row: str) -> None:
        """Raises unless `row` is data or can be ignored."""
        match self.classify_row(row):
            case RowType.RAGGED:
                raise RaggedRowError(
                    t"line {line:,} has {len(self._text.split_row(row))} fields, but the others have "
                    t"{len(self._sample)}; if a line lists a user and their items, set {Option('format', 'adjacency')}"
                )
            case RowType.POSSIBLE_COMMENT:
                raise OptionError(
                    t"line {line:,}: this may be a comment or an id that starts with #; "
                    t"set {Option('comments', True)} or {Option('comments', False)}"
                )
            case RowType.OTHER_HEADER:
                raise OptionError(
                    t"line {line:,} looks like the header of another file, whose columns may differ; read the files "
                    t"separately, or set {Option('header', False)} if no line is a header"
                )

    def may_start_other_row(self, first_fields: pa.LargeStringArray | pa.ChunkedArray) -> bool:
        """Returns whether one of `first_fields` may start a comment, a header or a concatenated file."""
        prefixes = filter(None, (self.comment_prefix, BYTE_ORDER_MARK.decode()))
        return has_matching_entry(first_fields, self.header_first_fields, prefixes)

    @cached_property
    def comment_prefix(self) -> str | None:
        """The start of each first field that may be a comment."""
        if self._comments is False:
            return None
        return "# " if self._has_hash_ids else "#"

    @cached_property
    def header_first_fields(self) -> set[str]:
        """The first fields of the rows that may be headers."""
        if not self._detects_headers:
            return set()
        first_name, *other_names = (self._names or ["user"])[:_MAX_LEADING_NAMES]
        names = [first_name, *(name for name in other_names if name and not is_value(name))]
        return _COMMON_FIRST_FIELDS | _get_case_variants(names)

    @cached_property
    def candidate_pattern(self) -> re.Pattern[str]:
        """Captures each row that may be blank, a comment or a header. It also matches quoted fields, to skip them."""
        separator = re.escape(self._text.separator)
        starts = [
            rf'[{separator}"]++$',
            *(f'"?{re.escape(name)}"?(?:{separator}|$)' for name in self.header_first_fields),
        ]
        if self.comment_prefix:
            starts.append(f'"?{re.escape(self.comment_prefix)}')
        return re.compile(rf"(?m)\n(?={'|'.join(starts)})({self._text.row_regex})|{self._text.quoted_field_regex}")

    @cached_property
    def _value_positions(self) -> list[int]:
        """The columns in which most sampled entries are numbers or times."""
        return [
            position
            for position, column in enumerate(self._sample)
            if 2 * sum(map(is_value, column)) > sum(not is_missing(entry) for entry in column)
        ]

    @cached_property
    def _textless_positions(self) -> set[int]:
        """The columns whose only text, if any, is the first sampled entry, which may be a column name."""
        return {
            position
            for position, column in enumerate(self._sample)
            if all(is_value(entry) or is_missing(entry) or entry == column[0] for entry in column)
        }

    def _classify_header(self, fields: list[str]) -> RowType | None:
        names, folded_fields = (
            [name.casefold() for name in row[: len(self._sample)]] for row in (self._names or [], fields)
        )
        if names and (len(names) == 1 or any(fields[1:])) and not any(fields[len(names) :]):
            if folded_fields + [""] * (len(names) - len(fields)) == names:
                return RowType.IGNORED
            if sorted(folded_fields) == sorted(names):
                return RowType.OTHER_HEADER
        is_header = not any(map(is_value, fields)) and has_role_names(fields, ColumnSelection())
        return RowType.OTHER_HEADER if is_header else None

    def _classify_comment(self, fields: list[str], is_quoted: bool) -> RowType | None:
        """Returns None if a row whose first field starts with # is not a comment."""
        column_count = len(self._sample)
        if not any(fields[1:]):
            # A spreadsheet pads a comment with separators, and quotes it if it contains one.
            return RowType.IGNORED
        if is_quoted:
            return None
        if self._comments or any(fields[column_count:]) or any(map(any, self._sample[len(fields) :])):
            return RowType.IGNORED
        has_numeric_first_column = 0 in self._value_positions
        if fields[0] == "#" and has_numeric_first_column:
            return RowType.IGNORED
        positions = [position for position in self._value_positions if 0 < position < len(fields) and fields[position]]
        matches = [is_value(fields[position]) or is_missing(fields[position]) for position in positions]
        if not any(matches) and not self._textless_positions.isdisjoint(positions):
            return RowType.IGNORED
        # Among numeric ids, "# 12,5,4" is as likely to be a row that was commented out.
        is_data = matches and all(matches) and fields[0].startswith("# ") and not has_numeric_first_column
        return None if is_data else RowType.POSSIBLE_COMMENT
