"""Builds a CSR matrix from a file or from columns, with pandas, polars or SciPy.

The imports are lazy, so that a timed script loads only the library that it uses.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
lazy import pandas as pd
lazy import polars as pl
lazy from scipy.io import mmread

COLUMN_NAMES = ["userId", "movieId", "rating"]


def build_with_scipy(rows: Any, columns: Any, values: Any) -> Any:
    return scipy.sparse.csr_matrix((values, (rows, columns)))


def build_with_pandas(users: Any, items: Any, values: Any) -> Any:
    return build_with_scipy(pd.factorize(users)[0], pd.factorize(items)[0], np.asarray(values, np.float32))


def build_with_polars(users: Any, items: Any, values: Any) -> Any:
    """Encode text ids as categories. Integer ids are used as indices directly, which is less work than lasgd does."""
    frame = pl.DataFrame({"user": users, "item": items})
    dtypes = {name: pl.Categorical(pl.Categories.random()) for name in frame.columns}
    if frame.dtypes[0] == pl.String:
        frame = frame.select(pl.col(name).cast(dtype).to_physical() for name, dtype in dtypes.items())
    return build_with_scipy(frame["user"].to_numpy(), frame["item"].to_numpy(), np.asarray(values, np.float32))


def read_with_pandas(path: Path) -> Any:
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path, columns=COLUMN_NAMES)
    elif path.suffix == ".dat":
        # Only pandas's slow engine accepts sep="::". The fast engines split at ":", which adds empty columns.
        frame = pd.read_csv(path, sep=":", header=None)[[0, 2, 4]]
    else:
        frame = pd.read_csv(path, usecols=COLUMN_NAMES, dtype={"rating": np.float32})
    return build_with_pandas(*(column for _, column in frame.items()))


def read_with_polars(path: Path) -> Any:
    if path.suffix == ".parquet":
        frame = pl.read_parquet(path, columns=COLUMN_NAMES)
    elif path.suffix == ".dat":
        frame = pl.read_csv(
            path, separator=":", has_header=False, columns=[0, 2, 4], schema_overrides={"column_4": pl.Float32}
        )
    else:
        frame = pl.read_csv(path, columns=COLUMN_NAMES, schema_overrides={"rating": pl.Float32})
    return build_with_polars(*frame)


def read_with_scipy(path: Path) -> Any:
    return scipy.sparse.csr_matrix(mmread(path, spmatrix=False))
