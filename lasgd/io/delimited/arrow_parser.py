"""Reads the columns of any delimited text, and names the line of each error."""

from collections.abc import Sequence
from itertools import islice

from lasgd.data.tables.table import ColumnRequest, Table
from lasgd.io.delimited.decimals import may_have_thousands_points
from lasgd.io.delimited.decoding import decode_fields
from lasgd.io.delimited.dialect import NormalizedText, TextOptions
from lasgd.io.delimited.fields import parse_fields
from lasgd.io.delimited.header import Header
from lasgd.io.delimited.rows import RaggedRowError, RowType


def parse_columns(
    text: NormalizedText, header: Header, requests: Sequence[ColumnRequest], options: TextOptions
) -> Table:
    try:
        return _parse_rows(text, header, requests, options)
    except RaggedRowError:
        column_count = header.used_column_count
        if text.trimmed_column_count or any(request.position >= column_count for request in requests):
            raise
    # Some rows after the sample may end in a separator while others do not.
    text = text.remove_trailing_separators(column_count)
    return _parse_rows(text, header.truncate_columns(column_count), requests, options)


def _parse_rows(text: NormalizedText, header: Header, requests: Sequence[ColumnRequest], options: TextOptions) -> Table:
    # The first column is always parsed, because it identifies comments and repeated headers.
    positions = sorted({0, *(request.position for request in requests)})
    number_positions = {request.position for request in requests if request.column_type == "number"}
    checks_points = options.decimal is None and may_have_thousands_points(
        text.content, text.original_separator, header.sample, requests
    )
    float_positions = number_positions if options.decimal is None and not checks_points else set()
    fields = parse_fields(text, header, positions, float_positions, options.comments)

    def locate_row(row_index: int) -> str:
        classifier = header.create_classifier(text, options.comments)
        rows = text.iterate_rows(header.find_data_offset(text.content))
        lines = (line for line, row in rows if classifier.classify_row(row) is RowType.DATA)
        return f"line {next(islice(lines, row_index, None)):,}"

    with Table({}, locate_row).locate_errors():
        return Table(decode_fields(fields, requests, options.decimal, checks_points), locate_row)
