import numpy as np
import pytest
import scipy.sparse

from peers import ease


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
def test_each_item_is_scored_by_a_ridge_regression_on_all_other_items(shape):
    events = (np.random.default_rng(0).random(shape) < 0.3).astype(np.float32)
    users, expected = np.array([1, 4, 9]), np.empty(shape)
    for item in range(shape[1]):
        others = np.delete(events, item, axis=1)
        weights = np.linalg.solve(others.T @ others + 3 * np.eye(shape[1] - 1), others.T @ events[:, item])
        expected[:, item] = others @ weights
    actual = ease.compute_scores(scipy.sparse.csr_matrix(events), users, 3)
    assert actual == pytest.approx(expected[users], abs=1e-4)
