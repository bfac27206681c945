"""Drives the ALS of the library `implicit`."""

from ctypes import POINTER, c_float
from statistics import fmean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import lasgd
from peers.imports import import_peer


def fit_model(matrix: Any, threads: int, **settings: object) -> tuple[Any, float]:
    """Return implicit's trained model and its mean seconds per epoch."""
    epoch_seconds: list[float] = []
    als = import_peer("implicit.cpu.als")
    with threadpool_limits(1, "blas"):
        model = als.AlternatingLeastSquares(num_threads=threads, random_state=0, **settings)
        model.fit(matrix, show_progress=False, callback=lambda _, elapsed, __: epoch_seconds.append(elapsed))
    return model, fmean(epoch_seconds)


def wrap_factors(model: lasgd.Model, threads: int) -> Any:
    """Return a model of implicit's that shares the factors of `model`, which the caller must keep alive.

    It has no biases, which can only reduce its work.
    """
    als = import_peer("implicit.cpu.als")
    with threadpool_limits(1, "blas"):
        peer_model = als.AlternatingLeastSquares(model.user_factors.shape[1], num_threads=threads)
    # implicit's kernels accept only writable arrays, and a large model and its copy would not both fit in memory.
    peer_model.user_factors, peer_model.item_factors = (
        np.ctypeslib.as_array(factors.ctypes.data_as(POINTER(c_float)), factors.shape)
        for factors in (model.user_factors, model.item_factors)
    )
    return peer_model
