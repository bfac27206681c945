"""Splits normalized text into columns with Arrow. Ids are parsed as text, so Arrow infers no type for them."""

import re
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lasgd.data.tables.sample import MISSING_SPELLINGS
from lasgd.data.text import may_have_empty_entry, narrow_chunk, unify_chunks
from lasgd.io.delimited.dialect import MAX_ROW_BYTES
from lasgd.io.delimited.header import Header
from lasgd.io.delimited.rows import RowType
from lasgd.io.delimited.text import NormalizedText
from lasgd.runtime.threads import get_default_thread_count, map_in_threads

# The fields of a chunk are converted to numbers while they are in cache, so their text never takes much memory.
_CHUNK_BYTES = 1 << 21


def parse_fields(
    text: NormalizedText, header: Header, positions: Sequence[int], float_positions: Set[int], comments: bool | None
) -> dict[int, pa.ChunkedArray]:
    """Returns the columns at `positions`, which include 0, as text or as integers if all fields are canonical ones.

    The columns at `float_positions` are float32, with a null for each missing value, if all of them parse as such.
    Blank rows, comments and repeated headers are omitted.
    """
    boundaries = [header.find_data_offset(text.content)]
    while boundaries[-1] < len(text.content):
        boundaries.append(text.find_row_end(boundaries[-1] + _CHUNK_BYTES))
    # A new thread must page in fresh memory, which takes several chunks to amortize.
    threads = get_default_thread_count() if len(text.content) > 4 * _CHUNK_BYTES else 1
    parser = _ChunkParser(text, header, positions, float_positions, comments)
    try:
        chunks = map_in_threads(parser.parse_range, pairwise(boundaries), threads)
    except pa.ArrowInvalid as error:
        if not float_positions:
            raise ValueError(f"cannot be read as delimited text ({error})") from None
        # The meaning of a point, a comma or a word is decided from the text of the entire column.
        return parse_fields(text, header, positions, set(), comments)

    columns = {}
    for index, position in enumerate(positions):
        arrays = [array for chunk in chunks for array in chunk[index]]
        is_float = position in float_positions
        columns[position] = pa.chunked_array(arrays, pa.float32()) if is_float else unify_chunks(arrays)
    return columns


class _ChunkParser:
    """Parses a chunk as data, and inspects its rows only if that fails or the result may include other rows."""

    def __init__(
        self,
        text: NormalizedText,
        header: Header,
        positions: Sequence[int],
        float_positions: Set[int],
        comments: bool | None,
    ) -> None:
        self._text, self._classifier = text, header.create_classifier(text, comments)
        self._column_names = list(map(str, range(header.column_count)))
        column_types = {
            str(position): pa.float32() if position in float_positions else pa.large_string() for position in positions
        }
        self._convert_options = csv.ConvertOptions(
            include_columns=list(column_types),
            column_types=column_types,
            null_values=list(MISSING_SPELLINGS),
            check_utf8=False,
        )

    def parse_range(self, byte_range: tuple[int, int]) -> list[list[pa.Array]]:
        """Returns the arrays of each column. Raises `ArrowInvalid` if a float column has other text."""
        with suppress(pa.ArrowInvalid):
            columns = self._parse_rows(self._text.prepare_range(*byte_range))
            if not self._may_include_other_rows(columns):
                return columns

        def filter_row(match: re.Match[str]) -> str:
            if match[1] is None or (row_type := self._classifier.classify_row(match[1])) is RowType.DATA:
                return match[0]
            if row_type is not RowType.IGNORED:
                self._check_rows(byte_range)
            return "\n"

        rows = self._classifier.candidate_pattern.sub(filter_row, "\n" + self._text.decode_range(*byte_range))
        try:
            return self._parse_rows(rows.encode())
        except pa.ArrowInvalid as error:
            if "conversion error" not in str(error):
                self._check_rows(byte_range)
            raise

    def _parse_rows(self, rows: Any) -> list[list[pa.Array]]:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(rows)),
            # Normalization can double the size of a row.
            csv.ReadOptions(column_names=self._column_names, block_size=4 * MAX_ROW_BYTES, use_threads=False),
            csv.ParseOptions(
                delimiter=self._text.separator,
                newlines_in_values=bool(self._text.multiline_offsets),
                invalid_row_handler=self._handle_invalid_row,
            ),
            self._convert_options,
        )
        return [
            column.chunks if column.type == pa.float32() else list(map(narrow_chunk, column.chunks))
            for column in table.columns
        ]

    def _handle_invalid_row(self, row: Any) -> str:
        return "skip" if self._classifier.classify_row(row.text) is RowType.IGNORED else "error"

    def _check_rows(self, byte_range: tuple[int, int]) -> None:
        for line, row in self._text.iterate_rows(*byte_range):
            self._classifier.check_row(line, row)

    def _may_include_other_rows(self, columns: list[list[pa.Array]]) -> bool:
        """Returns whether a parsed row may be blank, a comment or a header."""
        if len(columns[0]) != 1:
            return True
        first_column = columns[0][0]
        if first_column.type == pa.large_string():
            if self._classifier.may_start_other_row(first_column):
                return True
            if not may_have_empty_entry(first_column):
                return False
        elif not first_column.null_count:
            return False
        return not pc.all(reduce(pc.or_, (_compute_nonempty_mask(arrays[0]) for arrays in columns))).as_py()


def _compute_nonempty_mask(column: pa.Array) -> pa.Array:
    # A comparison with the Python scalar "" would import pandas.
    return pc.binary_length(column).cast(pa.bool_()) if column.type == pa.large_string() else column.is_valid()
