"""Holds the operations of the benchmarks that need lasgd's private model and training classes."""

from dataclasses import replace

import lasgd
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.scorer import FactorScorer
from lasgd.runtime.arrays import Float32Array
from lasgd.training.run import TrainingData


def replace_factors(model: lasgd.Model, user_factors: Float32Array, item_factors: Float32Array) -> lasgd.Model:
    """Return a model with the given factors, with the ids, biases and seen items of `model`, and with empty caches."""
    (scorer,) = model._contents.scorers
    assert isinstance(scorer, FactorScorer)
    users = Embedding(user_factors, scorer.users.biases, scorer.users.objective)
    items = Embedding(item_factors, scorer.items.biases, scorer.items.objective)
    return lasgd.Model(replace(model._contents, scorers=(replace(scorer, users=users, items=items),)))


def copy_without_caches(model: lasgd.Model) -> lasgd.Model:
    """Return a model that shares the arrays of `model`, but not its search indexes.

    `copy.copy` would share the indexes, and pickling would duplicate the arrays.
    """
    return replace_factors(model, model.user_factors, model.item_factors)


def train_row_factor_storage(plan: lasgd.Plan, threads: int) -> Float32Array:
    """Run one SGD epoch of `plan`, and return the array that stores the row factors during training, by slot."""
    shard = RatingsShard(plan.ratings)
    trainer = lasgd.SGD.textbook(factors=plan.factors, learning_rate=0.001, regularization=0.1, threads=threads)
    run = trainer._create_run(TrainingData(shard, compute_statistics(shard, threads), None, threads), plan)
    run.run_epoch(0)
    return run.matrices[0].factors
