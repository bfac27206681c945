"""Reads and writes the text format of LIBMF's `mf_save_model`."""

import io
import math
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import csv

from lasgd.data.arrow import to_arrow, to_arrow_text
from lasgd.data.axes import AXIS_NAMES
from lasgd.data.ids.id_map import IdMap
from lasgd.models.contents import ModelContents
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.predictor import Calibration
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.history import History
from lasgd.models.vocabulary import Vocabulary
from lasgd.runtime.arrays import Array, BoolArray, Float32Array
from lasgd.runtime.file_types import CODECS, FileType
from lasgd.runtime.files import FilePath, open_atomic
from lasgd.runtime.messages import Option, OptionError
from lasgd.solve.objective import Objective
from lasgd.solve.scaler import FLOAT32_MAX, TargetScaler
lazy from lasgd.io.sources import read_content

LIBMF_FILE = FileType.from_signature("a LIBMF model", rb"f \d+\s+m \d+\s+n \d+\s+k \d+\s+b ")
# The losses by their number on the `f` line.
_LOSS_NAMES = {
    0: "squared error",
    1: "absolute error",
    2: "generalized KL divergence",
    5: "logistic",
    6: "squared hinge",
    7: "hinge",
    10: "row-oriented BPR",
    11: "column-oriented BPR",
    12: "one-class squared error",
}
# For these losses, the inner product is the predicted rating.
_RATING_LOSSES = (0, 1, 2)
_ROW_PREFIXES = "pq"
_VALUES_PER_CHUNK = 1 << 20
# LIBMF stores a row for every integer up to the maximum id, so very sparse ids are refused.
_MAX_ROWS_PER_ID, _MAX_EXTRA_ROWS = 100, 1 << 22
# The file does not record its penalty, so fold-in uses LIBMF's default.
_OBJECTIVE = Objective(penalty_per_rating=0.1, penalty_per_row=0.0)


def write_libmf(path: FilePath, model: ModelContents, by_position: bool) -> None:
    """With biases, a user's row ends in `mean + bias, 1` and an item's in `1, bias`."""
    scorer = model.prediction_scorer
    if not isinstance(scorer, FactorScorer):
        raise ValueError(
            "a LIBMF model has only factors, but this model also scores from each user's history; "
            "to export one, train SGD, ALS or ImplicitALS"
        )
    users, items, calibration = scorer.users, scorer.items, scorer.calibration
    user_columns, item_columns = [users.factors], [items.factors]
    if users.objective.has_bias:
        user_columns += [users.biases + np.float32(calibration.mean), np.ones_like(users.biases)]
        item_columns += [np.ones_like(items.biases), items.biases]
    row_numbers = [
        np.arange(len(vocabulary)) if by_position else _get_row_numbers(vocabulary.id_map)
        for vocabulary in model.vocabularies
    ]
    header = {
        "f": model.trainer_record.get("libmf_loss", 0),
        "m": row_numbers[0][-1] + 1,
        "n": row_numbers[1][-1] + 1,
        "k": scorer.factor_count + len(user_columns) - 1,
        "b": calibration.cold_mean,
    }
    chunk_size = _VALUES_PER_CHUNK // scorer.factor_count + 1
    with open_atomic(path, LIBMF_FILE) as stream:
        stream.write("".join(f"{key} {value}\n" for key, value in header.items()).encode())
        sides = zip(_ROW_PREFIXES, (user_columns, item_columns), row_numbers, scorer.degrees, strict=True)
        for prefix, columns, numbers, degrees in sides:
            for start in range(0, numbers[-1] + 1, chunk_size):
                rows = np.arange(start, min(start + chunk_size, numbers[-1] + 1))
                indices = np.searchsorted(numbers, rows)
                is_known = (numbers[indices] == rows) & (degrees[indices] > 0)
                values = np.column_stack([column[indices] for column in columns])
                stream.write(_format_rows(prefix, rows, is_known, np.where(is_known[:, None], values, 0)))


def read_libmf(path: FilePath) -> ModelContents:
    try:
        with io.BytesIO(read_content(path)) if Path(path).suffix.lower() in CODECS else Path(path).open("rb") as stream:
            return _parse_model(stream)
    except _UnsupportedLossError as error:
        raise OptionError(t"{path}: {error}") from None
    except (ValueError, KeyError) as error:
        raise OptionError(t"{path} is damaged, or is not a LIBMF model ({error})") from None


def check_foldable(model: ModelContents) -> None:
    """Raises `ValueError` for a LIBMF model whose loss is not the squared error that fold-in would minimize."""
    if loss := model.trainer_record.get("libmf_loss"):
        raise OptionError(t"fold-in needs a LIBMF model with f 0 (squared error), got {_describe_loss(loss)}")


class _UnsupportedLossError(ValueError):
    """The file is intact, but its inner products are not ratings."""


def _describe_loss(loss: int) -> str:
    return f"f {loss} ({_LOSS_NAMES.get(loss, 'unknown loss')})"


def _parse_model(stream: BinaryIO) -> ModelContents:
    header = dict(stream.readline(100).decode().split() for _ in range(5))
    loss, user_count, item_count, factor_count = (int(header[key]) for key in "fmnk")
    if loss not in _RATING_LOSSES:
        supported = ", ".join(map(_describe_loss, _RATING_LOSSES))
        raise _UnsupportedLossError(f"the loss of a LIBMF model must be one of {supported}, got {_describe_loss(loss)}")
    mean, first_row = float(header["b"]), stream.readline()
    if min(user_count, item_count, factor_count) < 1 or factor_count > len(first_row):
        raise ValueError("its header is invalid")
    dtype = [("name", "S12"), ("flag", "S2"), ("factors", np.float32, (factor_count,))]
    # The sentinel row prevents NumPy's warning about an empty file.
    lines = chain([first_row], stream, [b"p F" + b" 0" * factor_count])
    rows = np.loadtxt(lines, dtype, ndmin=1, encoding="utf-8")[:-1]
    if len(rows) != user_count + item_count:
        raise ValueError(f"it has {len(rows):,} rows, but its header declares {user_count + item_count:,}")
    if not abs(mean) <= FLOAT32_MAX:
        raise ValueError("its mean is not finite")
    (users, user_embedding), (items, item_embedding) = (
        _parse_side(axis, side_rows) for axis, side_rows in enumerate(np.split(rows, [user_count]))
    )
    degrees = users.degrees, items.degrees
    scorer = FactorScorer(
        user_embedding, item_embedding, degrees, Calibration(cold_mean=mean), TargetScaler(), has_training_degrees=False
    )
    record = {"method": "libmf", "libmf_loss": loss}
    return ModelContents(users, items, None, (scorer,), (-FLOAT32_MAX, FLOAT32_MAX), History(), record)


def _get_row_numbers(id_map: IdMap) -> Array:
    ids, max_id = id_map.array, min(_MAX_ROWS_PER_ID * len(id_map) + _MAX_EXTRA_ROWS, 2**31 - 2)
    if id_map.is_text or ids[0] < 0 or ids[-1] > max_id:
        raise OptionError(
            t"LIBMF's ids are row numbers, which ids from {ids[0]} to {ids[-1]} cannot be; "
            t"set {Option('by_position', True)} to number the rows by their position among the sorted ids"
        )
    return ids


def _format_rows(prefix: str, rows: Array, is_known: BoolArray, values: Float32Array) -> bytes:
    labels = np.char.add(prefix, rows.astype(str)), np.where(is_known, "T", "F")
    columns = [*(to_arrow_text(column.tolist()) for column in labels), *map(to_arrow, values.T)]
    text = io.BytesIO()
    options = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    csv.write_csv(pa.Table.from_arrays(columns, list(map(str, range(len(columns))))), text, options)
    return text.getvalue()


def _parse_side(axis: int, rows: Array) -> tuple[Vocabulary, Embedding]:
    ids, is_known = np.arange(len(rows)), rows["flag"] == b"T"
    if (rows["name"] != np.char.add(_ROW_PREFIXES[axis].encode(), ids.astype("S"))).any() or not is_known.any():
        raise ValueError("its rows are out of order, or none is trained")
    factors = np.where(is_known[:, None], rows["factors"], 0)
    if not np.abs(factors).max() < math.sqrt(FLOAT32_MAX / (2 * factors.shape[1])):
        raise ValueError("a factor is not finite")
    vocabulary = Vocabulary(AXIS_NAMES[axis], IdMap(ids), is_known.astype(np.int32))
    return vocabulary, Embedding(factors, np.zeros(len(rows), np.float32), _OBJECTIVE)
