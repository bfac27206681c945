"""Reads the public data sets from a directory; docs/benchmarks.md gives their sources."""

import argparse
from pathlib import Path

import numpy as np
lazy import pandas as pd

from lasgd.data.ids.dictionary_column import expand_column
from lasgd.data.tables.selection import ColumnSelection
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.read import read_table
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.arrays import Array, BoolArray

# Each file is in a subdirectory that has the name of its data set.
FILE_NAMES = {
    "ml-100k": "u.data",
    "ml-1m": "ratings.npz",
    "ml-latest-small": "ratings.csv",
    "movietweetings-100k": "ratings.dat",
    "amazon-digital-music": "rating.txt",
    "steam": "game_purchase.dat",
    "retailrocket": "view_ecommerce.dat",
    "citeulike-a": "users.dat",
    "online-retail": "invoices.csv.gz",
}


def add_directory_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="the directory of the public data sets")


def read_columns(directory: Path, name: str, *, with_times: bool = False) -> list[Array]:
    """Return the users, the items, any values and, `with_times`, the times of the data set `name`, in file order."""
    path = directory / name / FILE_NAMES[name]
    if path.suffix == ".npz":
        return read_archive(path)
    if name == "citeulike-a":
        return _read_item_lists(path)
    if name == "online-retail":
        return _read_invoices(path)[: 3 if with_times else 2]
    table = read_table(path, ReadOptions(ColumnSelection(time=3 if with_times else False), TextOptions()))
    return [np.asarray(expand_column(column)) for column in table.columns.values()]


def read_archive(path: Path) -> list[Array]:
    with np.load(path) as arrays:
        return [arrays[key] for key in ("rows", "cols", "ratings") if key in arrays]


def draw_test_mask(entry_count: int) -> BoolArray:
    return np.random.default_rng(0).random(entry_count) < 0.2


def _read_item_lists(path: Path) -> list[Array]:
    """Read a file that has one line per user: the number of items, and then their indices."""
    lines = path.read_text().splitlines()
    return list(np.transpose([(user, int(item)) for user, line in enumerate(lines) for item in line.split()[1:]]))


def _read_invoices(path: Path) -> list[Array]:
    """Return one event for each item that a known customer bought on an invoice, with its time in seconds."""
    frame = pd.read_csv(path, dtype={"InvoiceNo": str, "StockCode": str})
    frame = frame[frame["CustomerID"].notna() & (frame["Quantity"] > 0)].drop_duplicates(["InvoiceNo", "StockCode"])
    seconds = pd.to_datetime(frame["InvoiceDate"]).dt.as_unit("s").astype("int64")
    return [column.to_numpy() for column in (frame["CustomerID"], frame["StockCode"], seconds)]
