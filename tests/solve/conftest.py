import numpy as np
import pytest

from lasgd.runtime.blas import limit_blas_threads
from lasgd.solve.dense import SolverMatrix


@pytest.fixture(autouse=True)
def single_threaded_blas():
    # BLAS threads make the small reference solves many times slower on a busy machine.
    with limit_blas_threads():
        yield


@pytest.fixture(params=[1, 3, 14, 15, 16, 17, 31, 32, 47, 64, 100, 130])
def factor_count(request):
    """Factor counts around the vector widths and the specialized strides."""
    return request.param


@pytest.fixture
def create_random_matrix():
    def create_matrix(row_count, factor_count, seed, has_biases=False):
        matrix = SolverMatrix(np.arange(row_count, dtype=np.int32), row_count, factor_count, has_biases, 2)
        random = np.random.default_rng(seed)
        matrix.factors[:, :factor_count] = random.normal(0, 0.3, (row_count, factor_count))
        if has_biases:
            matrix.biases[:] = random.normal(0, 0.3, row_count)
        return matrix

    return create_matrix
