"""Drives LensKit's ALS for explicit ratings."""

import os
from statistics import fmean

from threadpoolctl import threadpool_limits

import lasgd
from harness.timing import measure_seconds
from peers.imports import import_peer


class LensKit:
    def __init__(self, ratings: lasgd.Ratings, threads: int) -> None:
        os.environ |= {"LK_NUM_THREADS": str(threads), "LK_NUM_BACKEND_THREADS": "1"}
        columns = dict(zip(("user_id", "item_id", "rating"), ratings.triples(), strict=True))
        frame = import_peer("pandas").DataFrame(columns)
        self._dataset = import_peer("lenskit.data").from_interactions_df(frame)

    def measure_epoch_seconds(self, factors: int, epochs: int) -> float:
        scorer = import_peer("lenskit.als").BiasedMFScorer(embedding_size=factors, regularization=0.05)
        # LensKit lowers the thread counts of the whole process. The context manager restores them on exit.
        with threadpool_limits(1, "blas"):
            trainer = scorer.create_trainer(self._dataset, import_peer("lenskit.training").TrainingOptions(rng=0))
            return fmean(measure_seconds(trainer.train_epoch) for _ in range(epochs))
