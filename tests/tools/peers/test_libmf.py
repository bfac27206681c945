import numpy as np
import pytest

from peers.libmf import Libmf


def test_libmf_computes_the_rmse_of_the_given_factors(require_peers, file_triples):
    require_peers("libmf")
    rows, columns, values = file_triples
    rng = np.random.default_rng(0)
    row_factors, column_factors = (rng.random((ids.max() + 1, 8), np.float32) for ids in (rows, columns))
    errors = (row_factors[rows] * column_factors[columns]).sum(axis=1) - values
    actual = Libmf(file_triples, threads=1).create_rmse_function(row_factors, column_factors)()
    assert actual == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
