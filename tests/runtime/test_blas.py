"""Limiting the threads of BLAS."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import generate_positive_triples, get_parameter_bytes
from threadpoolctl import threadpool_info

import lasgd


@pytest.mark.parametrize("name", ["SGD", "ALS", "ImplicitALS"])
def test_concurrent_fits_are_identical_and_restore_the_blas_limit(name):
    trainer, ratings, initial_info = (
        getattr(lasgd, name)(threads=2),
        lasgd.Ratings(*generate_positive_triples()),
        threadpool_info(),
    )
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda _: get_parameter_bytes(trainer.fit(ratings)), range(4)))
            == [get_parameter_bytes(trainer.fit(ratings))] * 4
        )
    assert threadpool_info() == initial_info
