"""Reads the Netflix Prize layout, in which a line such as `41:` names the item of the rows below it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lasgd.data.tables.sample import SampledColumn
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.tables.table import ColumnRequest, Table, TableSource
from lasgd.io.delimited.reader import DelimitedReader
from lasgd.io.sources import BYTE_ORDER_MARK, Content
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.arrays import Int64Array

_ITEM_LINE_PATTERN = re.compile(rb"(?:%b)?(\d{1,18}):\r?\n" % BYTE_ORDER_MARK)


class NetflixReader:
    def can_read(self, content: Content, options: ReadOptions) -> bool:
        return bool(_ITEM_LINE_PATTERN.match(content))

    def open_table(self, content: Content, options: ReadOptions) -> TableSource:
        items, blocks = _split_blocks(content)
        row_counts = [block.rstrip().count(b"\n") + bool(block.strip()) for block in blocks]
        # A blank line replaces each item line, which preserves the line numbers.
        text = b"\n".join([b"", *blocks])
        del blocks
        row_options = ReadOptions(ColumnSelection(), replace(options.text, sep=",", header=False))
        return _NetflixSource(DelimitedReader().open_table(text, row_options), np.repeat(items, row_counts))


class _NetflixSource:
    """The columns of `rows`, which are the user and optionally a rating and a date, and then the item."""

    def __init__(self, rows: TableSource, items: Int64Array) -> None:
        self._rows, self._items = rows, items
        names = ["date" if SampledColumn(0, None, entries).is_date else "rating" for entries in rows.sample[1:]]
        if len(set(names)) < len(names):
            raise ValueError(
                f"a row below an item line must have a user, a rating and a date, got {len(names) + 1} fields"
            )
        self.column_names, self.sample = ["user", *names, "item"], [*rows.sample, []]

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        item_position = len(self.column_names) - 1
        table = self._rows.decode_columns([request for request in requests if request.position != item_position])
        if any(len(column) != len(self._items) for column in table.columns.values()):
            raise ValueError("the rows below an item line must not include blank lines or comments")
        columns = {request.label: table.columns.get(request.label, self._items) for request in requests}
        return Table(columns, table.locate_row)


def _split_blocks(content: Content) -> tuple[Int64Array, list[bytes]]:
    """Each item, and the text of its rows. Searching for colons is several times faster than a regular expression."""
    matches, colon = [], content.find(b":", 0)
    while colon >= 0:
        if match := _ITEM_LINE_PATTERN.match(content, content.rfind(b"\n", max(colon - 32, 0), colon) + 1):
            matches += [match] if match.end(1) == colon else []
        colon = content.find(b":", colon + 1)
    ends = [*(match.start() for match in matches[1:]), len(content)]
    blocks = [content[match.end() : end] for match, end in zip(matches, ends, strict=True)]
    return np.array([int(match[1]) for match in matches], np.int64), blocks
