"""Converts ratings to the sparse matrix type that the peers accept."""

from typing import Any

import numpy as np
import scipy.sparse

import lasgd


def convert_to_csr_matrix(ratings: lasgd.Ratings) -> Any:
    """Return `ratings` as a `csr_matrix` with int32 indices."""
    matrix = ratings.to_sparse()
    indices, offsets = (array.astype(np.int32) for array in (matrix.indices, matrix.indptr))
    return scipy.sparse.csr_matrix((matrix.data, indices, offsets), matrix.shape)
