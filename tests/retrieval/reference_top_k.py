"""The NumPy reference for top-k search."""

import numpy as np


def compute_top_k(scores, k):
    """The indices and the values of the `k` highest scores of each row. A tie goes to the lower index."""
    indices = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(scores, indices, axis=1)
