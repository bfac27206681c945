"""Reads delimited text, with the native parser if its rows are regular and otherwise with Arrow."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lasgd.data.columns import InvalidEntryError
from lasgd.data.ids.dictionary_column import get_entries
from lasgd.data.tables.table import ColumnRequest, Table, TableSource
from lasgd.io.buffers import find_line_end
from lasgd.io.delimited.builders import (
    INTEGER_BUILDERS,
    BuilderFactory,
    DateBuilder,
    DecimalBuilder,
    DictionaryBuilder,
    TextBuilder,
)
from lasgd.io.delimited.decimals import may_have_thousands_points
from lasgd.io.delimited.decoding import decode_fields
from lasgd.io.delimited.dialect import (
    HEAD_BYTES,
    NormalizedText,
    TextOptions,
    check_line_lengths,
    convert_to_utf8,
    normalize_text,
)
from lasgd.io.delimited.header import Header, find_header
from lasgd.io.delimited.native_parser import parse_regular_rows
from lasgd.io.sources import Content, skip_byte_order_mark
from lasgd.io.table_reader import ReadOptions
lazy from lasgd.io.delimited.arrow_parser import parse_columns

_MIN_SAMPLE_ROWS = 20


class DelimitedReader:
    def can_read(self, content: Content, options: ReadOptions) -> bool:
        return True

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        if options.text.encoding != "utf-8":
            content = convert_to_utf8(content, options.text.encoding)
            options = options._replace(text=replace(options.text, encoding="utf-8"))
        # An error here may be caused by the truncation of the head, so the complete text decides.
        with suppress(ValueError):
            check_line_lengths(content)
            head = normalize_text(content[: find_line_end(content, HEAD_BYTES)], "utf-8", options.text.sep)
            header = find_header(head, options.selection, options.text.header, options.text.comments)
            has_sample = len(content) <= HEAD_BYTES or len(header.sample[0]) >= _MIN_SAMPLE_ROWS
            if has_sample and not (header.is_ragged or header.has_hash_ids or head.escaped_characters):
                return RegularSource(content, head, header, options.text)
        return open_text_source(content, options)


class TextSource:
    """Any delimited text, which Arrow parses."""

    def __init__(self, text: NormalizedText, header: Header, options: TextOptions) -> None:
        self._text, self._header, self._options = text, header, options
        self.column_names, self.sample, self.first_data_line = header.names, header.sample, header.first_data_line

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        return parse_columns(self._text, self._header, requests, self._options)


class RegularSource:
    """Text whose rows are probably regular. Beyond its `head`, it is normalized only if they are not."""

    def __init__(self, content: Content, head: NormalizedText, header: Header, options: TextOptions) -> None:
        self._content, self._head, self._header, self._options = content, head, header, options
        self.column_names, self.sample, self.first_data_line = header.names, header.sample, header.first_data_line

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        # Only the Arrow parser finds the line of an invalid entry.
        with suppress(InvalidEntryError):
            if (columns := self._decode_regular_rows(requests)) is not None:
                first_line = self.first_data_line
                return Table(columns, lambda row: f"line {first_line + row:,}")
        text = self._head
        if find_line_end(self._content, HEAD_BYTES) < len(self._content):
            text = normalize_text(self._content, "utf-8", text.original_separator)
        return parse_columns(text, self._header, requests, self._options)

    def _decode_regular_rows(self, requests: Sequence[ColumnRequest]) -> dict[str, Any] | None:
        content, separator, decimal = self._content, self._head.original_separator, self._options.decimal
        checks_points = decimal is None and may_have_thousands_points(content, separator, self.sample, requests)
        # The first column is always parsed, because it identifies comments and repeated headers.
        factories: dict[int, Sequence[BuilderFactory]] = {0: [*INTEGER_BUILDERS, TextBuilder]}
        type_counts = Counter(request.column_type for request in requests)
        for request in requests:
            factories[request.position] = self._list_builders(request, type_counts[request.column_type], checks_points)
        offset = self._header.find_data_offset(content) or skip_byte_order_mark(content)
        fields = parse_regular_rows(content, offset, separator, self._header.column_count, factories)
        if fields is None or self._may_include_other_rows(get_entries(fields[0])):
            return None
        return decode_fields(fields, requests, decimal, checks_points)

    def _list_builders(self, request: ColumnRequest, same_type_count: int, checks_points: bool) -> list[BuilderFactory]:
        """Returns the builders to try in order. `same_type_count` is the number of requests of this column type."""
        if request.column_type == "id":
            return [*INTEGER_BUILDERS, DictionaryBuilder]
        if request.column_type == "time":
            # A date is joined with a separate clock time as text.
            return [*INTEGER_BUILDERS, *([DateBuilder] if same_type_count == 1 else []), TextBuilder]
        # A number that recurs, such as "4,5", is decoded only once.
        sample = self.sample[request.position]
        text_builder = DictionaryBuilder if 2 * len(set(sample)) <= len(sample) else TextBuilder
        if self._options.decimal is None and not checks_points:
            return [DecimalBuilder, text_builder]
        if checks_points and same_type_count == 1:
            # If every value has a point, there is no integer beside which a point could separate thousands.
            return [*INTEGER_BUILDERS, partial(DecimalBuilder, requires_point=True), text_builder]
        return [*INTEGER_BUILDERS, text_builder]

    def _may_include_other_rows(self, first_fields: Any) -> bool:
        classifier = self._header.create_classifier(self._head, self._options.comments)
        return not isinstance(first_fields, np.ndarray) and classifier.may_start_other_row(first_fields)


def open_text_source(content: Content, options: ReadOptions) -> TextSource:
    text = normalize_text(content, options.text.encoding, options.text.sep)
    header = find_header(text, options.selection, options.text.header, options.text.comments)
    if header.is_ragged:
        # If only some rows end in a separator, the sample omits rows until those separators are removed.
        text = text.remove_trailing_separators(header.used_column_count)
        header = find_header(text, options.selection, options.text.header, options.text.comments)
        if header.is_ragged:
            # No roles are inferred from a sample that omits rows.
            classifier = header.create_classifier(text, options.text.comments)
            for line, row in text.iterate_rows(header.find_data_offset(text.content)):
                classifier.check_row(line, row)
    return TextSource(text, header, options.text)
