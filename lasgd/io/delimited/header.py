"""Finds the header of a delimited file, and the line on which its data starts."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from typing import Self

from lasgd.data.entries import NoRatingsError
from lasgd.data.tables.roles import has_role_names
from lasgd.data.tables.sample import WIDE_HINT, is_missing, is_number
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.tables.table import SAMPLE_ROW_COUNT
from lasgd.io.delimited.rows import RowClassifier, RowType
from lasgd.io.delimited.text import NormalizedText, Record
from lasgd.io.delimited.tokens import BOOLEAN_PAIRS, is_value
from lasgd.io.sources import Content
from lasgd.runtime.messages import Option, OptionError

_MAX_PREAMBLE_ROWS = 20
# The sample ends after this many characters, once it has more rows than a preamble.
_MAX_SAMPLE_CHARACTERS = 1 << 16
_MAX_SAMPLED_COMMENTS = 10_000
# Matches column names that imply no role, and are unlikely as ids.
_GENERIC_NAME_PATTERN = re.compile(
    r"(?i:who|what|when|name|title|source|target|src|dst|from|to|key|label|tag|person|(.*[ _-])?(id|name|code)"
    r"|(col|column|field|var)[ _]?\d)|.*[a-z]I[Dd]|V\d"
)


@dataclass(frozen=True)
class Header:
    """The column names, if any, and the leading data rows.

    `sample` has the entries of each column. `is_ragged` is true if a leading row has another number of fields.
    `has_hash_ids` is true if every leading row starts with #. `detects_headers` is true if later rows may be headers.
    """

    names: list[str] | None
    first_data_line: int
    sample: list[tuple[str, ...]]
    is_ragged: bool = False
    has_hash_ids: bool = False
    detects_headers: bool = False

    @property
    def column_count(self) -> int:
        return len(self.sample)

    @property
    def used_column_count(self) -> int:
        """The number of columns, excluding trailing ones that have neither a name nor sampled entries."""
        names = self.names or [""] * self.column_count
        return max((index + 1 for index, column in enumerate(self.sample) if names[index] or any(column)), default=1)

    def truncate_columns(self, column_count: int) -> Self:
        return replace(self, names=self.names and self.names[:column_count], sample=self.sample[:column_count])

    def find_data_offset(self, content: Content) -> int:
        """Returns the byte offset of the first data line."""
        lines_above = re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}+" % (self.first_data_line - 1), content)
        return lines_above.end() if lines_above else len(content)

    def create_classifier(self, text: NormalizedText, comments: bool | None) -> RowClassifier:
        return RowClassifier(text, self.names, self.sample, comments, self.has_hash_ids, self.detects_headers)


def find_header(
    text: NormalizedText, selection: ColumnSelection, has_header: bool | None, comments: bool | None = None
) -> Header:
    return _HeaderFinder(text, has_header, comments).find_header(selection)


class _HeaderFinder:
    """Separates the leading rows of `text` into a preamble, a header and a sample of the data."""

    def __init__(self, text: NormalizedText, has_header: bool | None, comments: bool | None) -> None:
        self._text, self._has_header, self._comments = text, has_header, comments
        self._row_texts = _read_leading_rows(text)
        self._records = text.create_records(self._row_texts)
        self._has_hash_sign = "#" in "".join(self._row_texts.values())
        if not self._records:
            raise NoRatingsError("there are no ratings; the file is empty")
        field_counts = Counter(map(len, map(attrgetter("fields"), reversed(self._exclude_comments(self._records)))))
        self._column_count = field_counts.most_common(1)[0][0]
        if self._column_count < 2:
            raise OptionError(t"found only one column; set the separator with {Option('sep')}")

    def find_header(self, selection: ColumnSelection) -> Header:
        records, has_header = self._records, self._has_header
        header = None if has_header is False else _find_known_header(records, self._column_count, selection)
        if header is None:
            header, rows = self._find_unknown_header()
        else:
            index = bisect_left(records, header.line, key=attrgetter("line"))
            rows = records[index + 1 :]
            if has_header is None:
                # pandas writes 0 as the name of an unnamed column.
                if any(is_number(name) and name != "0" for name in header.fields):
                    raise _create_ambiguity_error(header.line, len(header.fields))
                _reject_data_above_header(records[:index], header, rows)
        # A database client underlines the header.
        if header is not None and rows and re.fullmatch(r"[-+=|]{3,}", "".join(rows[0].fields)):
            del rows[0]

        draft, row_types = self._classify_rows(header, rows)
        rows = [row for row in rows if row_types.get(row.line) is not RowType.IGNORED] if row_types else rows
        is_marker = (fields[0] == "#" and self._row_texts[line].startswith("#") for line, fields in rows)
        if not rows or (draft.has_hash_ids and all(is_marker)):
            raise NoRatingsError("there are no ratings below the header")
        sample = draft.sample
        if row_types or self._has_hash_sign:
            sample = _create_sample([row for row in rows if row.line not in row_types] or rows, self._column_count)
        names = None if header is None else _align_names(header, sample)
        is_ragged = RowType.RAGGED in row_types.values()
        return replace(draft, names=names, first_data_line=rows[0].line, sample=sample, is_ragged=is_ragged)

    def _find_unknown_header(self) -> tuple[Record | None, list[Record]]:
        """Returns the header, if there is one although it has no known names, and the rows that may be data."""
        draft, row_types = self._classify_rows(None, self._records)
        rows: list[Record] = []
        for record in self._records:
            is_ignored = record.line in row_types and row_types[record.line] is RowType.IGNORED
            if not is_ignored or (not rows and self._may_be_commented_header(record.fields)):
                rows.append(record)
        _remove_titles(rows, self._column_count, self._has_header)
        if not rows:
            return None, rows
        if self._row_texts[rows[0].line].startswith("# ") and row_types.get(rows[0].line) is RowType.POSSIBLE_COMMENT:
            draft.create_classifier(self._text, self._comments).check_row(rows[0].line, self._row_texts[rows[0].line])
        if self._has_header or (self._has_header is None and _starts_with_header(rows)):
            return rows[0], rows[1:]
        return None, rows

    def _may_be_commented_header(self, fields: list[str]) -> bool:
        is_regular = len(fields) == self._column_count and all(fields)
        return is_regular and not self._comments and bool(re.match("#[^ ]", fields[0]))

    def _classify_rows(self, header: Record | None, rows: list[Record]) -> tuple[Header, dict[int, RowType]]:
        """Returns a preliminary header, and the type of each of `rows` that is not data, by line number."""
        has_hash_ids = self._comments is None and all(fields[0].startswith("#") for _, fields in rows)
        if has_hash_ids and len(self._records) == _MAX_SAMPLED_COMMENTS:
            # Every sampled row may have been commented out, so all lines but the header must start with #.
            uncommented_lines = re.finditer(rb'(?m)^[^#"\s]', self._text.content)
            has_hash_ids = len(list(islice(uncommented_lines, 2))) <= (header is not None)
        sample = _create_sample(self._exclude_comments(rows), self._column_count)
        names = None if header is None else header.fields
        draft = Header(names, 1, sample, has_hash_ids=has_hash_ids, detects_headers=self._has_header is not False)
        classifier = draft.create_classifier(self._text, self._comments)
        if len(sample[0]) == len(rows) and not classifier.may_have_other_rows():
            return draft, {}
        row_types = {line: classifier.classify_row(self._row_texts[line], fields) for line, fields in rows}
        return draft, {line: row_type for line, row_type in row_types.items() if row_type is not RowType.DATA}

    def _exclude_comments(self, rows: list[Record]) -> list[Record]:
        """Returns the rows that are least likely to be comments."""
        if not self._has_hash_sign:
            return rows
        for prefixes in (("#", '"#'), ("#",), ("# ", f"#{self._text.separator}")):
            if selected := [row for row in rows if not self._row_texts[row.line].startswith(prefixes)]:
                return selected
        return rows


def _read_leading_rows(text: NormalizedText) -> dict[int, str]:
    """Returns the text of the leading rows that have a non-empty field, by line number."""
    rows: dict[int, str] = {}
    uncommented_count = character_count = 0
    empty_row_characters = text.separator + '"'
    for line, row in text.iterate_rows():
        if (first_character := row[0]) in empty_row_characters and not row.strip(empty_row_characters):
            continue
        rows[line] = row
        if first_character != "#":
            uncommented_count, character_count = uncommented_count + 1, character_count + len(row)
        is_large = character_count > _MAX_SAMPLE_CHARACTERS and uncommented_count > _MAX_PREAMBLE_ROWS
        if is_large or uncommented_count == SAMPLE_ROW_COUNT or len(rows) == _MAX_SAMPLED_COMMENTS:
            break
    return rows


def _create_sample(rows: list[Record], column_count: int) -> list[tuple[str, ...]]:
    regular_rows = [fields for row in rows if len(fields := row.fields) == column_count][:SAMPLE_ROW_COUNT]
    return list(zip(*regular_rows or [[""] * column_count], strict=True))


def _find_known_header(records: list[Record], column_count: int, selection: ColumnSelection) -> Record | None:
    """Returns the last record above the data that has known column names. NumPy writes it as a comment."""
    header = None
    for line, fields in records[:_MAX_PREAMBLE_ROWS]:
        is_comment = fields[0].startswith("#")
        if is_comment:
            is_marker_separate = fields[0] == "#" and len(fields) > column_count
            fields = fields[1:] if is_marker_separate else [fields[0].lstrip("# "), *fields[1:]]
        if has_role_names(fields, selection) and (len(fields) == column_count or not is_comment):
            header = Record(line, fields)
        elif not is_comment and len(fields) == column_count and (header or sum(map(is_number, fields)) > 1):
            break
    return header


def _reject_data_above_header(preamble: list[Record], header: Record, rows: list[Record]) -> None:
    """Raises if rows above the header look like the rows below it, as when only a later file had a header."""
    if not rows or not preamble:
        return
    value_mask = list(map(is_value, rows[0].fields))
    lines = [
        line
        for line, fields in preamble
        if list(map(is_value, fields)) == value_mask
        and all(fields)
        and not fields[0].startswith("#")
        and fields != header.fields
    ]
    # A single row of text may be a title.
    if len(lines) > (not any(value_mask)):
        raise OptionError(
            t"line {lines[0]:,} looks like a rating, but the header is on line {header.line:,}; remove one of them, "
            t"or set {Option('header', True)} to skip the lines above the header"
        )


def _remove_titles(rows: list[Record], column_count: int, has_header: bool | None) -> None:
    """Removes leading rows without numbers that have one field, or more fields than rows that have numbers."""
    has_values = any(is_value(field) for _, fields in rows for field in fields)
    while rows:
        fields = rows[0].fields
        nonempty_fields = [field for field in fields if field]
        is_single_field = len(nonempty_fields) == 1 and bool(fields[0] or column_count > 2)
        is_long = any(fields[column_count:]) and (has_values or has_header)
        if any(is_number(field) or "\n" in field for field in nonempty_fields) or not (is_single_field or is_long):
            return
        del rows[0]


def _starts_with_header(rows: list[Record]) -> bool:
    """Returns whether a first row without known names is a header, which requires text above columns of values."""
    line, first_row = rows[0]
    if all(map(is_value, first_row)):
        return False
    later_rows = [row.fields for row in rows[1:]]
    if not later_rows or first_row == ["", "0", "1", "2"]:
        # pandas numbers the columns of a frame that has no column names.
        return bool(later_rows)
    # A repeated header is not evidence about the columns.
    later_rows = [row for row in later_rows if row != first_row] or later_rows
    columns = [[row[position] for row in later_rows if row[position:]] for position in range(len(first_row))]
    text_positions = [
        position for position, field in enumerate(first_row) if _is_text_above_values(field, columns[position])
    ]
    if any(map(is_value, first_row)):
        if any(_is_role_name(first_row[position]) for position in text_positions):
            raise _create_ambiguity_error(line, len(first_row))
        return False
    if not text_positions:
        has_value_field = any(field and is_missing(field) for field in first_row[2:])
        if not has_value_field and _has_header_evidence(first_row, columns):
            raise _create_ambiguity_error(line, len(first_row))
        return False
    # Text above numeric id columns could be text ids.
    if text_positions in ([0], [1]) or (max(text_positions) < 2 and any(map(is_missing, filter(None, first_row)))):
        raise _create_ambiguity_error(line, len(first_row))
    return True


def _is_text_above_values(field: str, column: Sequence[str]) -> bool:
    if is_missing(field) or is_value(field):
        return False
    if not (entries := {entry.lower() for entry in column if not is_missing(entry)}):
        return False
    return all(map(is_value, entries)) or any(
        entries <= {*pair} and field.lower() not in pair for pair in BOOLEAN_PAIRS
    )


def _has_header_evidence(first_row: list[str], columns: list[list[str]]) -> bool:
    """Returns whether a row of text differs from the text below it in a way that suggests a header."""
    pairs = [(field, column) for field, column in zip(first_row, columns, strict=True) if field and column]
    if not pairs or any(field in column for field, column in pairs):
        return False
    if any(_is_role_name(field) for field, _ in pairs) or all(
        _GENERIC_NAME_PATTERN.fullmatch(field) for field, _ in pairs
    ):
        return True
    has_digit = re.compile(r"\d").search
    if not any(map(has_digit, first_row)) and any(
        len(column) > 1 and all(map(has_digit, column)) for _, column in pairs
    ):
        return True
    # The first row has only unique entries, while at least 90% of the entries of each column are repeated.
    return all(len(column) >= 6 and 10 * [*Counter(column).values()].count(1) <= len(column) for _, column in pairs)


def _is_role_name(field: str) -> bool:
    # `has_role_names` requires the names of two different roles.
    return any(has_role_names([field, other], ColumnSelection()) for other in ("user", "item"))


def _create_ambiguity_error(line: int, field_count: int) -> OptionError:
    alternative = WIDE_HINT if field_count > 3 else ""
    return OptionError(
        t"line {line:,} may be a header or a rating; set {Option('header', True)} or {Option('header', False)}"
        t"{alternative}"
    )


def _align_names(header: Record, sample: list[tuple[str, ...]]) -> list[str]:
    """Returns one name for each column of `sample`."""
    line, names = header
    used_count = max((index + 1 for index, column in enumerate(sample) if any(column)), default=0)
    if len(names) + 1 == used_count == len(sample) and len(set(sample[0])) == len(sample[0]) and sample[0][0] == "1":
        # R writes no column name above its row names.
        return ["", *names]
    if len(names) < used_count or any(names[len(sample) :]):
        raise ValueError(f"the header on line {line:,} has {len(names)} fields, but the rows have {len(sample)}")
    return (names + [""] * len(sample))[: len(sample)]
