"""Reads a table with one row per user and one column per item, in any registered format."""

from collections import Counter
from dataclasses import replace

import numpy as np

from lasgd.data.arrow import take_rows
from lasgd.data.columns import IdColumn, as_ids, as_table_column, as_values, concatenate_ids
from lasgd.data.entries import check_nonempty
from lasgd.data.ids.dictionary_column import expand_column
from lasgd.data.ids.encoding import encode_ids
from lasgd.data.tables.column_names import ROW_NUMBER_NAMES, normalize_name
from lasgd.data.tables.missing import compute_missing_mask
from lasgd.data.tables.roles import find_named_column
from lasgd.data.tables.sample import is_number
from lasgd.data.tables.selection import ColumnChoice, ColumnSelection, resolve_selection
from lasgd.data.tables.table import ColumnRequest, ColumnType, DecodedSource, Table, TableSource
from lasgd.io.registry import open_file
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.files import FilePath
from lasgd.runtime.messages import Option, OptionError


def open_wide_file(path: FilePath, options: ReadOptions) -> TableSource:
    """Without a header, the items are the column positions. With `user=False`, the users are the row numbers."""
    has_header, user = options.text.header, options.selection.user
    source = open_file(path, ReadOptions(ColumnSelection(), replace(options.text, header=has_header is not False)))
    names = None if source.column_names is None else [str(name) for name in source.column_names]
    user_position = _find_user_column(names, user, len(source.sample))
    if names is not None and has_header is None and is_number(names[user_position or 0]):
        raise OptionError(
            t"the first row may be a header or a user's ratings; set {Option('header', True)} or "
            t"{Option('header', False)}"
        )
    labels = names or [str(position) for position in range(len(source.sample))]
    # An unnamed column is a row index or the result of trailing separators.
    positions = [
        position
        for position, label in enumerate(labels)
        if position != user_position and normalize_name(label) not in ROW_NUMBER_NAMES
    ]
    item_labels = [labels[position] for position in positions]
    if duplicates := [label for label, count in Counter(item_labels).items() if count > 1]:
        raise OptionError(
            t"the item {duplicates[0]!r} has two columns; without a header, set {Option('header', False)}"
        )
    if not positions:
        raise ValueError("there is no item column")
    cell_type: ColumnType = "number" if options.selection.event_weights is None else "id"
    requests = [ColumnRequest(str(position), position, cell_type) for position in positions]
    if user_position is not None:
        requests.insert(0, ColumnRequest("user", user_position, "id"))
    return DecodedSource(_melt_table(source.decode_columns(requests), as_ids(item_labels, "item"), cell_type))


def _find_user_column(names: list[str] | None, choice: ColumnChoice, column_count: int) -> int | None:
    if choice is False:
        return None
    if choice is not None:
        return resolve_selection(names, ColumnSelection(user=choice), column_count)["user"]
    if names is not None and normalize_name(names[-1]) == "indexlevel0":
        # pandas stores an unnamed index as the last column of a Parquet file.
        return column_count - 1
    return find_named_column("user", names or []) or 0


def _melt_table(table: Table, items: IdColumn, cell_type: ColumnType) -> Table:
    """One row for each cell that is not missing."""
    columns = {
        label: as_table_column(expand_column(column), f"column {label}") for label, column in table.columns.items()
    }
    users = columns.pop("user", None)
    row_count = len(next(iter(columns.values())))
    users = np.arange(row_count) if users is None else users
    _check_distinct_users(Table({"user": users}, table.locate_row))
    rows_by_item, values_by_item = [], []
    for column in columns.values():
        is_missing = compute_missing_mask(column)
        rows_by_item.append(np.arange(row_count) if is_missing is None else np.flatnonzero(~is_missing))
        if len(cells := take_rows(column, rows_by_item[-1])):
            values_by_item.append(as_ids(cells, "event") if cell_type == "id" else as_values(cells))
    check_nonempty(len(values_by_item))
    rows, item_indices = np.concatenate(rows_by_item), np.arange(len(items)).repeat(list(map(len, rows_by_item)))
    values = concatenate_ids(values_by_item) if cell_type == "id" else np.concatenate(values_by_item)
    melted = {"user": take_rows(users, rows), "item": take_rows(items, item_indices)}
    return Table(melted | {"value": values}, lambda entry: table.locate_row(int(rows[entry])))


def _check_distinct_users(table: Table) -> None:
    if (is_missing := compute_missing_mask(table.columns["user"])) is not None:
        table.filter_rows(~is_missing)
    if not len(table.columns["user"]):
        return
    with table.locate_errors():
        indices = encode_ids(as_ids(table.columns["user"], "user")).compute_indices()
    is_duplicate = np.ones(len(indices), np.bool_)
    is_duplicate[np.unique(indices, return_index=True)[1]] = False
    if is_duplicate.any():
        raise OptionError(
            t"{table.locate_row(int(is_duplicate.argmax()))}: this user already has a row, so the column may not hold "
            t"user ids; select another with {Option('user')}, or number the rows with {Option('user', False)}"
        )
