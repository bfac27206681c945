"""Opens a pandas, polars or Arrow data frame as a `TableSource`, through narwhals."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
lazy import pyarrow as pa

from lasgd.data.columns import Column
from lasgd.data.tables.table import SAMPLE_ROW_COUNT, ColumnRequest, Table, TableSource
from lasgd.runtime.messages import escape_text


def open_frame(native_frame: Any) -> TableSource:
    try:
        frame = nw.from_native(native_frame, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(
            f"the columns must have different names: {escape_text(' '.join(str(error).split()))}"
        ) from None
    if isinstance(frame, nw.DataFrame) and frame.columns:
        return _FrameSource(frame)
    if isinstance(native_frame, pa.RecordBatch):
        # narwhals accepts Arrow tables, but not record batches.
        return open_frame(pa.Table.from_batches([native_frame]))
    raise TypeError(f"frame must be a pandas, polars or Arrow table with columns, got a {type(native_frame).__name__}")


class _FrameSource:
    """Provides the frame's native series, which `lasgd.data.columns` converts like any other column."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.column_names = frame.columns
        head = frame.head(SAMPLE_ROW_COUNT)
        self.sample = [_format_entries(series) for series in head.iter_columns()]

    def decode_columns(self, requests: Sequence[ColumnRequest]) -> Table:
        columns = {
            request.label: _to_column(self._frame.get_column(self.column_names[request.position]))
            for request in requests
        }
        return Table(columns, lambda row: f"position {row:,}")


def _format_entries(series: Any) -> list[str]:
    return ["" if is_null else str(entry) for entry, is_null in zip(series.to_native(), series.is_null(), strict=True)]


def _to_column(series: nw.Series[Any]) -> Column:
    # Arrow has one representation for the None, NaN, NaT and NA of pandas.
    return series.to_arrow() if series.null_count() else series.to_native()
