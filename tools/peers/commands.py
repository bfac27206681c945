"""Implements each lasgd command as a user of the peers would: `python -m peers.commands COMMAND INPUT... OUTPUT`.

Integer ids are used as indices. The imports are lazy, so that each command loads only the libraries that it uses.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl
lazy from cmfrec import CMF
lazy from implicit.cpu.als import AlternatingLeastSquares
lazy from scipy.sparse import csr_matrix

lazy from peers.libmf import Libmf
lazy from peers.readers import read_with_polars

# The gathered factors of this many pairs stay in cache.
_PREDICTION_CHUNK_SIZE = 1 << 12


def predict_pairs(arrays: Mapping[str, Any], rows: Any, columns: Any) -> Any:
    """Predict the rating of each (row, column) pair from `arrays`, which holds a model's factors and biases."""
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _PREDICTION_CHUNK_SIZE):
        chunk = slice(start, start + _PREDICTION_CHUNK_SIZE)
        users, items = rows[chunk], columns[chunk]
        products = np.einsum("ij,ij->i", arrays["user_factors"].take(users, 0), arrays["item_factors"].take(items, 0))
        scores[chunk] = products + arrays["user_biases"][users] + arrays["item_biases"][items]
    return (scores + 3.5).clip(0.5, 5)


def run_predict(model_path: str, ratings_path: str, output_path: str) -> None:
    frame, scores = _predict_file(model_path, ratings_path)
    frame.with_columns(rating=scores).write_csv(output_path)


def run_evaluate(model_path: str, ratings_path: str) -> None:
    frame, scores = _predict_file(model_path, ratings_path)
    print(np.sqrt(np.square(scores - frame["rating"].to_numpy()).mean()))


def run_fit_sgd(ratings_path: str, output_path: str) -> None:
    frame = _read_frame(ratings_path)
    with Libmf([column.to_numpy() for column in frame]).train_model(32) as (_, model):
        np.savez(output_path, *model.get_factors())


def run_fit_als(ratings_path: str, output_path: str) -> None:
    model = CMF(precompute_for_predictions=False).fit(read_with_polars(Path(ratings_path)).tocoo())
    np.savez(output_path, model.A_, model.B_, model.user_bias_, model.item_bias_)


def run_fit_implicit(ratings_path: str, output_path: str) -> None:
    model = AlternatingLeastSquares(64, iterations=10)
    model.fit(read_with_polars(Path(ratings_path)), show_progress=False)
    model.save(output_path)


def run_recommend(model_path: str, user_count: str, output_path: str) -> None:
    model, seen_items = _load_implicit_model(model_path, with_seen_items=True)
    rows = np.arange(int(user_count))
    _write_top_k(rows, model.recommend(rows, seen_items[rows]), output_path)


def run_similar(model_path: str, output_path: str) -> None:
    model, _ = _load_implicit_model(model_path, with_seen_items=False)
    columns = np.arange(1)
    _write_top_k(columns, model.similar_items(columns, 11), output_path)


def run_add(model_path: str, ratings_path: str, output_path: str) -> None:
    model, seen_items = _load_implicit_model(model_path, with_seen_items=True)
    user_count, item_count = seen_items.shape
    items = np.loadtxt(ratings_path, int, delimiter=",", skiprows=1, usecols=1).clip(max=item_count - 1)
    row = csr_matrix((np.ones(len(items), np.float32), (0 * items, items)), (1, item_count))
    model.partial_fit_users([user_count], row)
    seen_indices = np.append(seen_items.indices, row.indices)
    np.savez(output_path, model.user_factors, model.item_factors, seen_indices, seen_items.indptr)


def run_info(ratings_path: str) -> None:
    frame = _read_frame(ratings_path)
    print(frame["rating"].describe(), *(frame[:, axis].unique_counts().describe() for axis in (0, 1)))


def _read_frame(ratings_path: str) -> Any:
    return pl.read_csv(ratings_path, schema_overrides={"rating": pl.Float32})


def _predict_file(model_path: str, ratings_path: str) -> tuple[Any, Any]:
    """Return the frame at `ratings_path` and the prediction for each of its rows."""
    frame = _read_frame(ratings_path)
    with np.load(model_path) as archive:
        arrays = {name: archive[name] for name in archive if name.endswith(("factors", "biases"))}
    rows, columns = (
        frame[:, axis].to_numpy().clip(max=len(arrays[name]) - 1)
        for axis, name in enumerate(("user_biases", "item_biases"))
    )
    return frame, predict_pairs(arrays, rows, columns)


def _load_implicit_model(model_path: str, *, with_seen_items: bool) -> tuple[Any, Any]:
    """Return a model of implicit's with the factors of a lasgd model file, and the matrix of seen items or None."""
    with np.load(model_path) as archive:
        model, seen_items = AlternatingLeastSquares(), None
        model.user_factors, model.item_factors = archive["user_factors"], archive["item_factors"]
        model.factors = model.user_factors.shape[1]
        if with_seen_items:
            offsets, items = np.append(0, archive["user_degrees"].cumsum()), archive["seen_items"]
            shape = len(model.user_factors), len(model.item_factors)
            seen_items = csr_matrix((np.ones(len(items), np.float32), items, offsets), shape)
    return model, seen_items


def _write_top_k(queries: Any, results: tuple[Any, Any], output_path: str) -> None:
    items, scores = results
    k = items.shape[1]
    columns = [queries.repeat(k), np.tile(np.arange(k) + 1, len(queries)), items.ravel(), scores.ravel()]
    if len(queries) == 1:
        np.savetxt(output_path, np.transpose(columns), "%g", ",")
    else:
        pl.DataFrame(columns).write_csv(output_path)


if __name__ == "__main__":
    run_command: Callable[..., None] = globals()[f"run_{sys.argv[1]}"]
    run_command(*sys.argv[2:])
