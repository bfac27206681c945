"""Inputs and NumPy references for the tests of the neighbor graph."""

import numpy as np

from lasgd.data.pattern import SparsityPattern
from lasgd.neighbors.cooccurrence import Cooccurrence
from lasgd.runtime.arrays import compute_offsets


def generate_strengths(row_count, column_count, density, seed=0):
    """A dense matrix whose column degrees are skewed, and in no order."""
    random = np.random.default_rng(seed)
    is_present = random.random((row_count, column_count)) < density * random.lognormal(-0.5, 1, column_count)
    return (is_present * random.uniform(0.1, 2, is_present.shape)).astype(np.float32)


def create_pattern(mask):
    return SparsityPattern(compute_offsets(mask.sum(axis=1)), mask.nonzero()[1].astype(np.int32), mask.shape[1])


def to_dense(pattern, values):
    matrix = np.zeros((len(pattern.row_degrees), pattern.column_count))
    matrix[np.arange(len(matrix)).repeat(pattern.row_degrees), pattern.columns] = values
    return matrix


def create_cooccurrence(strengths, threads=1):
    return Cooccurrence(create_pattern(strengths > 0), strengths[strengths > 0], threads)


def limit_pairs(monkeypatch, pairs_per_entry):
    """Makes a small matrix divide its long rows into groups, as a large one does."""
    monkeypatch.setattr("lasgd.neighbors.cooccurrence._MIN_PAIR_LIMIT", 0)
    monkeypatch.setattr("lasgd.neighbors.cooccurrence._PAIRS_PER_ENTRY", pairs_per_entry)


def get_weighted_groups(cooccurrence):
    """The matrix whose Gram matrix is the co-occurrence, with the columns in their original order."""
    return to_dense(cooccurrence.by_row, cooccurrence.values)[:, cooccurrence.ranks]


def compute_sums(strengths, weights, cosines):
    """The four sums of each user and item, along the last axis."""
    return np.stack([strengths**power @ edges**power for power in (1, 2) for edges in (weights, cosines)], axis=2)


def assert_top_k(indices, scores, expected, tolerance=1e-5):
    """`expected` has the score of every candidate, and minus infinity for one that must not be returned."""
    for row_indices, row_scores, row in zip(indices, scores, expected, strict=True):
        best = np.sort(row[row > -np.inf])[::-1][: len(row_indices)]
        actual = row_indices[: len(best)]
        assert (row_indices[len(best) :] == -1).all()
        assert len(set(actual.tolist()) - {-1}) == len(best)
        np.testing.assert_allclose([row_scores[: len(best)], row[actual]], [best, best], tolerance, tolerance)
