"""Drives irspack's ALS for implicit feedback, and its RP3beta."""

from contextlib import redirect_stdout
from io import StringIO
from statistics import fmean
from typing import Any

from harness.timing import measure_seconds
from lasgd.runtime.arrays import Array
from peers.imports import import_peer


def measure_epoch_seconds(matrix: Any, threads: int, factors: int, solver: str, epochs: int) -> float:
    recommender = import_peer("irspack.recommenders.ials").IALSRecommender(
        matrix, n_components=factors, alpha0=0.1, reg=1e-3, solver_type=solver, n_threads=threads
    )
    trainer = recommender._create_trainer()
    return fmean(measure_seconds(trainer.run_epoch) for _ in range(epochs))


def compute_scores(class_name: str, matrix: Any, users: Array, threads: int, **settings: object) -> Array:
    """Fit the recommender `class_name` to `matrix`, and return the scores of all items for `users`."""
    recommender = getattr(import_peer("irspack.recommenders"), class_name)(matrix, n_threads=threads, **settings)
    # irspack prints a progress bar.
    with redirect_stdout(StringIO()):
        scores: Array = recommender.learn().get_score(users)
    return scores
