"""Loads a tool's input from a source, which is a file path or a synthetic twin written as NAME[:RATINGS]."""

import argparse
from pathlib import Path

import numpy as np

import lasgd
from lasgd.runtime.arrays import Array

type Triples = tuple[Array, Array, Array]

_QUICK_RATING_COUNT = 100_000


def get_source_label(source: str) -> str:
    return f"{source} (synthetic)" if source.partition(":")[0] in lasgd.datasets.SHAPES else Path(source).name


def load_triples(source: str, arguments: argparse.Namespace) -> Triples:
    """Return the row indices, column indices and values of `source`, in random order."""
    name, _, requested_count = source.partition(":")
    if name not in lasgd.datasets.SHAPES:
        matrix = lasgd.read_ratings(source).to_sparse().tocoo()
        order = np.random.default_rng(0).permutation(matrix.nnz)[: _QUICK_RATING_COUNT if arguments.quick else None]
        return matrix.row[order].astype(np.int32), matrix.col[order].astype(np.int32), matrix.data[order]
    rating_count = int(requested_count) if requested_count else _QUICK_RATING_COUNT * arguments.quick
    scale = rating_count / lasgd.datasets.SHAPES[name][0] or arguments.scale
    if arguments.cache is None:
        return lasgd.datasets.twin(name, scale, arguments.seed)
    path = arguments.cache / f"{name}-{scale:g}-{arguments.seed}.npz"
    if not path.exists():
        arguments.cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, *lasgd.datasets.twin(name, scale, arguments.seed))
    with np.load(path) as arrays:
        return arrays["arr_0"], arrays["arr_1"], arrays["arr_2"]


def split_triples(triples: Triples) -> tuple[Triples, Triples]:
    """Return the first 80% of `triples` as the training set, and the remainder as the test set."""
    rows, columns, values = triples
    train, test = slice(boundary := len(values) * 4 // 5), slice(boundary, None)
    return (rows[train], columns[train], values[train]), (rows[test], columns[test], values[test])


def load_training_triples(source: str, arguments: argparse.Namespace) -> Triples:
    return split_triples(load_triples(source, arguments))[0]


def compute_degrees(ratings: lasgd.Ratings) -> tuple[Array, Array]:
    """Return the number of ratings in each row, and the number in each column."""
    matrix = ratings.to_sparse()
    return np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=ratings.shape[1])
