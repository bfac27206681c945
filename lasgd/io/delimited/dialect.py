"""Detects the dialect of a delimited file, and checks its encoding, its quotes and the length of its rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise, repeat, takewhile
from operator import contains
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lasgd.data.tables.sample import is_missing
from lasgd.data.tables.table import SAMPLE_ROW_COUNT
from lasgd.io.buffers import find_chunk_boundaries, find_line_end
from lasgd.io.delimited import _scanner
from lasgd.io.delimited.text import WHITESPACE, NormalizedText, compute_line_number
from lasgd.io.delimited.tokens import is_value
from lasgd.io.sources import Content, contains_bytes, skip_byte_order_mark
from lasgd.runtime import options
from lasgd.runtime.arrays import Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.messages import Option, OptionError

if TYPE_CHECKING:
    from lasgd.io.delimited import _native_parser
else:
    _native_parser = KernelModule("lasgd.io.delimited._native_parser")

__all__ = [
    "HEAD_BYTES",
    "MAX_ROW_BYTES",
    "RESULTS_HEADER_REGEX",
    "WHITESPACE",
    "NormalizedText",
    "TextOptions",
    "check_line_lengths",
    "convert_to_utf8",
    "is_utf8_text",
    "normalize_text",
]

# The dialect is detected from about this many leading bytes.
HEAD_BYTES = 1 << 16
# The maximum size of a row in UTF-8, without its line ending.
MAX_ROW_BYTES = 1 << 23
# UTF-8 is validated in chunks that stay in cache.
_CHUNK_BYTES = 1 << 18
# The header of the results of each command, which tells them from other tables, such as ratings.
RESULTS_HEADER_REGEX = rb"(?:user,item,prediction|user,rank,item,score|(user|item),rank,similar_\1,cosine)\r?\n"
_SEPARATORS = ("::", "\t", ";", ",", "|")
# Replaces a separator of more than one byte.
_UNIT_SEPARATOR = "\x1f"
_DECIMAL_COMMA_ROW_PATTERN = re.compile(r"\s*\d+\s+\d+(\s+-?\d+(,\d+)?)+\s*")
_SEPARATOR_DECLARATION_PATTERN = re.compile(rb'"?sep=(.)"?[,;\t ]*\r?\n')
# A quote that directly follows a letter or a digit, as in 12" disc, opens no field.
_QUOTED_OR_CARRIAGE_RETURN_PATTERN = re.compile(rb'(?<!\w)"[^"]*+"|\r(?!\n)')
# Captures the next line that is not blank.
_NONBLANK_LINE_PATTERN = re.compile(rb"(?:\s*[\r\n])?+([^\r\n]*+)")
# Matches a backslash that escapes neither a backslash nor a quote, and is not the missing value \N.
_LITERAL_BACKSLASH_PATTERN = re.compile(rb'\\(?<!\\\\)(?:\\\\)*+(?!N\b)[^\\"]')


@dataclass(frozen=True)
class TextOptions:
    """The options of `read_ratings` that apply to delimited text."""

    sep: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    decimal: str | None = None
    comments: bool | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (not isinstance(self.sep, str) or not self.sep or set(self.sep) & set('"\r\n')):
            raise OptionError(
                t"{Option('sep', bare=True)} must be non-empty text without quotes or line breaks, got {self.sep!r}"
            )
        options.check_type("encoding", self.encoding, str)
        if self.decimal is not None:
            options.check_choice("decimal", self.decimal, (".", ","))
        for name in ("header", "comments"):
            if getattr(self, name) is not None:
                options.check_type(name, getattr(self, name), bool)


class _QuoteScan(NamedTuple):
    """The result of `_scanner.scan_quotes`, which stops at an unclosed quote or at a row that is too long.

    `suspect_offsets` are the rows in which the last line of a quoted field has as many separators as precede the field.
    """

    multiline_offsets: list[int]
    suspect_offsets: list[int]
    has_literal_quotes: bool
    unclosed_quote_offset: int | None
    long_row_offset: int | None


def normalize_text(content: Content, encoding: str, separator: str | None) -> NormalizedText:
    """Checks `content` and finds its dialect. If `separator` is None, it is taken from a `sep=` line or detected."""
    content = convert_to_utf8(content, encoding)
    check_line_lengths(content)
    if _has_carriage_return_endings(content):
        # The content is split into chunks at line feeds.
        content = content[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if declaration := _SEPARATOR_DECLARATION_PATTERN.match(content):
        separator = separator or declaration[1].decode()
        content = content[declaration.end() - 1 :]
    separator = separator or _detect_separator(_get_head(content))
    byte_separator = separator if len(separator.encode()) == 1 else _UNIT_SEPARATOR
    if not contains_bytes(content, b'"'):
        return NormalizedText(content, byte_separator, None, separator)

    content_bytes = np.frombuffer(content, np.uint8)
    if byte_separator == separator and _native_parser.has_only_simple_quotes(content_bytes, ord(separator)):
        return NormalizedText(content, byte_separator, "", separator)

    escaped = _detect_escaped_characters(content, separator)
    scan = _QuoteScan(*_scanner.scan_quotes(content_bytes, separator.encode(), escaped, MAX_ROW_BYTES))
    if scan.unclosed_quote_offset is not None:
        line = compute_line_number(content, scan.unclosed_quote_offset)
        raise ValueError(f"line {line:,}: a field starts with a quote but does not end with the closing quote")
    if scan.long_row_offset is not None:
        raise _create_long_row_error(content, scan.long_row_offset)
    text = NormalizedText(content, byte_separator, escaped, separator, scan.multiline_offsets, scan.has_literal_quotes)
    # A command's results have no stray quotes, but may have an id that looks like several rows.
    for offset in () if re.match(RESULTS_HEADER_REGEX, content) else scan.suspect_offsets:
        _reject_stray_quotes(text, offset)
    return text


def _has_carriage_return_endings(content: Content) -> bool:
    """Returns whether a leading row ends in a lone carriage return. One inside quotes is part of its field."""
    head_end = 2 * HEAD_BYTES
    if content.find(b"\r", 0, head_end) < 0 or not re.search(rb"\r[^\n]", content[:head_end]):
        return False
    matches = _QUOTED_OR_CARRIAGE_RETURN_PATTERN.finditer(content, 0, head_end + MAX_ROW_BYTES)
    return any(match[0] == b"\r" for match in takewhile(lambda match: match.start() < head_end, matches))


def check_line_lengths(content: Content) -> None:
    """Raises if a line has more than `MAX_ROW_BYTES`. It reads only a few bytes in each range of that size."""
    start = 0
    while (end := start + MAX_ROW_BYTES + 1) <= len(content):
        if not (next_start := content.rfind(b"\n", start, end) + 1 or content.rfind(b"\r", start, end) + 1):
            raise _create_long_row_error(content, start)
        start = next_start


def is_utf8_text(text: Array) -> bool:
    """Returns whether the bytes `text` are valid UTF-8 without a zero byte."""
    # As signed numbers, the bytes of ASCII text are positive.
    if text.view(np.int8).min(initial=1) > 0:
        return True
    try:
        return "\0" not in str(text.data, "utf-8")
    except UnicodeDecodeError:
        return False


def convert_to_utf8(content: Content, encoding: str) -> Content:
    if encoding == "utf-8":
        # Copying a large file twice takes longer than parsing it.
        text, boundaries = (
            np.frombuffer(content, np.uint8),
            find_chunk_boundaries(content, 0, len(content), _CHUNK_BYTES),
        )
        if all(is_utf8_text(text[start:end]) for start, end in pairwise(boundaries)):
            return content[start:] if (start := skip_byte_order_mark(content)) else content
    try:
        content = str(content, encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise OptionError(t"{Option('encoding', encoding)} is not a text encoding; try 'latin-1' or 'utf-16'") from None
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise OptionError(
            t"line {line:,} is not {encoding} text; set the encoding, such as {Option('encoding', 'latin-1')} or "
            t"{Option('encoding', 'utf-16')}"
        ) from None
    if contains_bytes(content, b"\0"):
        raise OptionError(
            t"the file is not text, as it contains zero bytes; if it is UTF-16, set {Option('encoding', 'utf-16')}"
        )
    return content


def _create_long_row_error(content: Content, offset: int) -> ValueError:
    line = compute_line_number(content, offset)
    return ValueError(f"line {line:,}: the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB")


def _get_head(content: Content) -> str:
    """Returns the leading lines, up to about `HEAD_BYTES` bytes but at least a few lines that are not blank."""
    matches = list(islice(_NONBLANK_LINE_PATTERN.finditer(content), 4))
    start = matches[0].start(1)
    return content[start : max(find_line_end(content, start + HEAD_BYTES), matches[-1].end())].decode()


def _sample_unquoted_lines(head: str) -> list[str]:
    """Returns the leading lines that are not blank, with "_" for quoted text. Comments are omitted if possible."""
    lines: list[str] = []
    # Most samples need only a fraction of the head.
    for end in (head.find("\n", HEAD_BYTES // 8) + 1 or len(head), len(head)):
        unquoted_text = re.sub(r'"[^"]*"', "_", head[:end])
        lines = nonblank_lines = list(filter(str.strip, unquoted_text.replace("\r", "\n").split("\n")))
        if "#" in unquoted_text:
            lines = [line for line in lines if line[0] != "#"]
        lines = lines[:SAMPLE_ROW_COUNT]
        if len(lines) == SAMPLE_ROW_COUNT and '"' not in unquoted_text:
            break
    return lines or nonblank_lines


def _detect_separator(head: str) -> str:
    """Returns the separator that gives the most lines the same number of fields. More fields break a tie."""
    lines = _sample_unquoted_lines(head)

    @cache
    def compute_score(separator: str | None) -> tuple[int, int]:
        """Returns the number of lines that have the most common number of fields, and that number of fields."""
        line_counts = Counter(map(len, map(str.split, lines, repeat(separator))))
        scores = ((line_count, field_count) for field_count, line_count in line_counts.items() if field_count > 1)
        return max(scores, default=(0, 0))

    candidates = [separator for separator in _SEPARATORS if separator in head] or _SEPARATORS
    best = max(candidates, key=compute_score) if len(candidates) > 1 else candidates[0]
    others = [separator for separator in candidates if separator != "\t"]
    if "\t" in candidates and (other := max(others, key=compute_score, default=None)):
        # Fields often contain commas and rarely tabs. A tab next to another separator may be padding.
        inner_tab_count = sum(any("\t" in field.strip() for field in line.split(other)) for line in lines)
        if inner_tab_count >= max(compute_score(other)[0], 1) and 2 * inner_tab_count > len(lines):
            best = "\t"
        elif not inner_tab_count and compute_score(other) >= compute_score("\t"):
            best = other
    # Ids and titles contain spaces too, so whitespace is the separator only if the best candidate is implausible.
    is_tab_alignment = best == "\t" and compute_score(None)[0] == len(lines) > compute_score(best)[0] + 3
    best_line_count = sum(map(contains, lines, repeat(best)))
    is_rare = 2 * best_line_count <= len(lines) and compute_score(None)[0] > compute_score(best)[0]
    is_decimal_comma = best == "," and all(_DECIMAL_COMMA_ROW_PATTERN.fullmatch(line) for line in lines[1:] or lines)
    return WHITESPACE if is_tab_alignment or is_rare or is_decimal_comma else best


def _detect_escaped_characters(content: Content, separator: str) -> str:
    """Returns the characters that a backslash escapes: none, the quote, or the quote and the backslash."""
    # In standard CSV, only a separator, a line ending or a second quote can follow a quote inside a field.
    escaped_quote = rb'\\"[^"\r\n\t %b]' % re.escape(separator.encode())
    if not (contains_bytes(content, b"\\") and re.search(escaped_quote, content)):
        return ""
    return '"' if _LITERAL_BACKSLASH_PATTERN.search(content) else '"\\'


def _reject_stray_quotes(text: NormalizedText, offset: int) -> None:
    """Raises if the first and the last line of the multi-line row at `offset` would each be a row without quotes."""
    end = text.find_row_end(offset)
    fields = text.split_row(re.sub(r"\r\n?", "\n", text.decode_range(offset, end).removesuffix("\n")))
    separator = None if text.original_separator == WHITESPACE else text.original_separator
    multiline_positions = [position for position, field in enumerate(fields) if "\n" in field]
    first_position, last_position = multiline_positions[0], multiline_positions[-1]
    first_line, last_line = fields[first_position].partition("\n")[0], fields[last_position].rpartition("\n")[2]
    first_row = [field.strip() for field in (*fields[:first_position], *first_line.split(separator))]
    last_row = [field.strip() for field in (*last_line.split(separator), *fields[last_position + 1 :])]
    common_count = min(len(first_row), len(last_row))
    if common_count < 2 or any(first_row[common_count:]) or any(last_row[common_count:]):
        return
    matches = [
        is_value(last) or is_missing(last) for first, last in zip(first_row, last_row, strict=False) if is_value(first)
    ]
    # Prose has a space after each comma, and the rows of a file without padding do not.
    padded_separator = f"{separator} "
    is_prose = (
        separator is not None
        and padded_separator in f"{first_line}\n{last_line}"
        and separator.encode()
        in re.sub(rb'"[^"]*"', b"", text.content[offset:end]).replace(padded_separator.encode(), b"")
    )
    if (matches and all(matches)) or (not is_prose and (not matches or any(matches))):
        line = compute_line_number(text.content, offset)
        last_line_number = line + sum(field.count("\n") for field in fields)
        raise ValueError(
            f"line {line:,}: a quote opens a field that ends on line {last_line_number:,}, but both lines look like "
            f"rows; remove the stray quotes, or enclose their fields in quotes and double them"
        )
