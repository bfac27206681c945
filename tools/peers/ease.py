"""Implements EASE (Steck, 2019) on a dense matrix, in float32.

A Cholesky inverse needs half of the operations of the general inverse in irspack's `DenseSLIMRecommender`.
"""

from typing import Any

import numpy as np
import scipy.linalg

from lasgd.runtime.arrays import Array


def fit_weights(matrix: Any, penalty: float) -> Array:
    """Return the items x items weights for the users x items `matrix`."""
    weights = _invert_gram_matrix(matrix, penalty)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def compute_scores(matrix: Any, users: Array, penalty: float) -> Array:
    """Return the scores of all items for `users`."""
    if matrix.shape[0] >= matrix.shape[1]:
        return np.asarray(matrix[users] @ fit_weights(matrix, penalty))
    # The scores are X - XP / diag(P), with P = inv(X'X + penalty I). XP is also inv(XX' + penalty I) X, which needs a
    # smaller inverse, and penalty P = I - X'XP gives the diagonal.
    product = (matrix.T @ _invert_gram_matrix(matrix.T, penalty)).T
    diagonal = (1 - matrix.multiply(product).sum(axis=0)) / penalty
    return np.asarray(matrix[users].toarray() - product[users] / diagonal)


def _invert_gram_matrix(matrix: Any, penalty: float) -> Array:
    gram = (matrix.T @ matrix).toarray(order="F")
    gram[np.diag_indices_from(gram)] += penalty
    # The inverse is symmetric, so its transpose is the same matrix in row-major order.
    inverse: Array = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T
    return inverse
