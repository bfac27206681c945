"""Writes ratings in each file format that lasgd reads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip
from pyarrow import csv

from harness.data import Triples
from lasgd.runtime.arrays import Array
from peers.readers import COLUMN_NAMES

# The lengths of Amazon's reviewer ids and product ids.
_USER_ID_LENGTH, _ITEM_ID_LENGTH = 14, 10


def create_text_ids(indices: Array, length: int) -> pa.Array:
    """Map each of `indices` to a random string of `length` uppercase letters, in the style of Amazon's ids."""
    letters = np.random.default_rng(length).integers(ord("A"), ord("Z") + 1, (indices.max() + 1, length), np.uint8)
    return pa.array(letters.view(f"S{length}").ravel()).cast(pa.large_string()).take(indices)


def create_table(triples: Triples, *, with_text_ids: bool = False, with_times: bool = False) -> pa.Table:
    users, items, values = triples
    if with_text_ids:
        users, items = create_text_ids(users, _USER_ID_LENGTH), create_text_ids(items, _ITEM_ID_LENGTH)
    table = pa.table([users, items, values], COLUMN_NAMES)
    if not with_times:
        return table
    return table.append_column("timestamp", [np.random.default_rng(0).integers(8 * 10**8, 15 * 10**8, len(values))])


def write_csv(
    path: Path, triples: Triples, *, with_text_ids: bool = False, with_times: bool = False, with_quotes: bool = False
) -> None:
    options = csv.WriteOptions(quoting_style="needed" if with_quotes else "none", quoting_header="none")
    open_file: Any = igzip.open if path.suffix == ".gz" else open
    with open_file(path, "wb") as stream:
        csv.write_csv(create_table(triples, with_text_ids=with_text_ids, with_times=with_times), stream, options)


def _write_double_colon_text(path: Path, triples: Triples) -> None:
    # Arrow's delimiter is a single character, so an empty column between two colons produces "::".
    empty_column = pa.nulls(len(triples[2]))
    table = pa.table([triples[0], empty_column, triples[1], empty_column, triples[2]], list("abcde"))
    csv.write_csv(table, path, csv.WriteOptions(include_header=False, delimiter=":"))


def _write_matrix_market(path: Path, triples: Triples) -> None:
    rows, columns, values = triples[0] + 1, triples[1] + 1, triples[2]
    options = csv.WriteOptions(include_header=False, delimiter=" ")
    with path.open("wb") as stream:
        stream.write(b"%%MatrixMarket matrix coordinate real general\n")
        stream.write(f"{rows.max()} {columns.max()} {len(values)}\n".encode())
        csv.write_csv(create_table((rows, columns, values)), stream, options)


# The file suffix and the writer of each format.
FILE_FORMATS: dict[str, tuple[str, Callable[[Path, Triples], None]]] = {
    "CSV": (".csv", write_csv),
    "CSV with times": (".csv", partial(write_csv, with_times=True)),
    "CSV with text ids": (".csv", partial(write_csv, with_text_ids=True)),
    "CSV with quoted ids": (".csv", partial(write_csv, with_text_ids=True, with_quotes=True)),
    "CSV in gzip": (".csv.gz", write_csv),
    "text with ::": (".dat", _write_double_colon_text),
    "Matrix Market": (".mtx", _write_matrix_market),
    "Parquet": (".parquet", lambda path, triples: pq.write_table(create_table(triples), path)),
}
