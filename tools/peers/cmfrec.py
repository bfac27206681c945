"""Drives cmfrec's ALS for explicit ratings."""

from typing import Any

from threadpoolctl import threadpool_limits

from harness.timing import measure_marginal_epoch_seconds, measure_seconds
from peers.imports import import_peer

ALS_WR_SETTINGS = {
    "user_bias": False,
    "item_bias": False,
    "center": False,
    "finalize_chol": False,
    "scale_lam": True,
    "lambda_": 0.05,
}


def measure_fit_seconds(coo_matrix: Any, threads: int, **settings: object) -> float:
    model = import_peer("cmfrec").CMF(nthreads=threads, verbose=False, precompute_for_predictions=False, **settings)
    with threadpool_limits(1, "blas"):
        return measure_seconds(lambda: model.fit(coo_matrix))


def measure_epoch_seconds(coo_matrix: Any, threads: int, factors: int, cg_steps: int | None, epochs: int) -> float:
    """Return the seconds per epoch of ALS-WR without biases. `cg_steps=None` selects the exact solver."""
    settings = {"k": factors, **ALS_WR_SETTINGS, "use_cg": cg_steps is not None, "max_cg_steps": cg_steps or 3}
    return measure_marginal_epoch_seconds(
        lambda epoch_count: measure_fit_seconds(coo_matrix, threads, niter=epoch_count, **settings), 0, epochs
    )
