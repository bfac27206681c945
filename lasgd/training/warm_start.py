"""Converts a trained factor model to the ids and the units of a new fit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lasgd.data.axes import AXES
from lasgd.data.ratings import Ratings
from lasgd.models.contents import ModelContents
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.scorer import FactorScorer, get_factor_scorer
from lasgd.models.history import get_kept_epoch
from lasgd.models.vocabulary import Vocabulary
from lasgd.runtime.arrays import Float32Array, Int32Array
from lasgd.runtime.messages import Option, OptionError, warn_caller
from lasgd.solve.objective import Objective
from lasgd.training.run import TrainingData
from lasgd.training.standardization import TargetUnits

# A smaller relative difference in the mean, the scale or the error is not a change of units.
_MIN_UNIT_CHANGE = 0.05


class InitialRows(NamedTuple):
    """The rows of one side that a warm start sets, in the units of training. Other rows are initialized as usual."""

    indices: Int32Array
    factors: Float32Array
    biases: Float32Array


class WarmStart(NamedTuple):
    """The model that a fit starts from, and its scorer in the units of the new ratings."""

    model: ModelContents
    scorer: FactorScorer
    gain: float  # the factor by which the model's scores were multiplied


def create_warm_start(data: TrainingData, units: TargetUnits) -> WarmStart | None:
    return None if data.start is None else WarmStart(data.start, *_match_units(data.start, data.ratings, units))


def compute_initial_rows(
    start: WarmStart, ratings: Ratings, factor_count: int, objective: Objective, units: TargetUnits
) -> list[InitialRows]:
    """New ids are folded in, so that they begin as well fitted as the old ones. `objective` is either side's."""
    scorer, scaler = start.scorer, units.scaler
    if scorer.factor_count != factor_count:
        raise OptionError(
            t"start has {scorer.factor_count} factors, but the trainer has {factor_count}; "
            t"set {Option('factors', scorer.factor_count)}"
        )
    actual, expected = _describe_kind(scorer.users.objective), _describe_kind(objective)
    if actual != expected:
        raise ValueError(f"start is a model of {actual}, but this trainer fits one of {expected}; use the same kind")

    (users, user_degrees), (items, item_degrees) = (
        _reindex_side(start.model.vocabularies[axis], scorer.embeddings[axis], ratings, axis) for axis in AXES
    )
    scorer = replace(scorer, users=users, items=items, degrees=(user_degrees, item_degrees))
    for axis in AXES:
        scorer = _fold_in_new_ids(scorer, ratings, axis)
    initial_rows, bias_shifts = [], (0, scorer.scaler.center - scaler.center)
    for embedding, degrees, shift in zip(scorer.embeddings, scorer.degrees, bias_shifts, strict=True):
        indices = np.flatnonzero(degrees).astype(np.int32)
        factors = embedding.factors[indices] / np.float32(math.sqrt(scaler.scale))
        biases = (embedding.biases[indices] + np.float32(shift)) / np.float32(scaler.scale)
        initial_rows.append(InitialRows(indices, factors, biases))
    return initial_rows


def estimate_unfitted_fraction(start: WarmStart, ratings: Ratings) -> float:
    """The approximate fraction of `ratings` that was added or changed since `start` was trained."""
    model, scorer, gain = start
    users, items = model.find_indices(ratings)
    old_degrees = np.where(users >= 0, model.users.degrees[users], 0)
    added_fraction = 1 - int(np.minimum(old_degrees, ratings._pattern.row_degrees).sum()) / len(ratings)
    rmse = scorer.evaluate(ratings, users, items).rmse / gain
    old_rmse = get_kept_epoch(model.history).train_rmse if model.history else rmse
    return max(added_fraction, 1 - (old_rmse / rmse) ** 2) if rmse > old_rmse else added_fraction


def _match_units(start: ModelContents, ratings: Ratings, units: TargetUnits) -> tuple[FactorScorer, float]:
    """The scorer of `start` in the units of `ratings`, and the factor by which its scores were multiplied.

    Another mean or scale can also come from other ratings in the same units, so the errors decide.
    """
    scorer = get_factor_scorer(start)
    old, new = scorer.calibration, units.calibration
    if scorer.users.objective.has_bias:
        gain, shift = units.scaler.scale / scorer.scaler.scale, new.mean - old.mean
    else:
        old_magnitude, new_magnitude = (max(-side.minimum, side.maximum) for side in (old, new))
        gain, shift = new_magnitude / old_magnitude if old_magnitude and new_magnitude else 1.0, 0.0
    if max(abs(gain - 1), abs(shift) / scorer.scaler.scale) < _MIN_UNIT_CHANGE:
        return scorer, 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        users, items = (
            Embedding(side.factors * np.float32(math.sqrt(gain)), side.biases * np.float32(gain), side.objective)
            for side in scorer.embeddings
        )
    rescaled = replace(scorer, users=users, items=items, calibration=new, scaler=units.scaler)
    indices = start.find_indices(ratings)
    old_rmse, rescaled_rmse = (candidate.evaluate(ratings, *indices).rmse for candidate in (scorer, rescaled))
    return (rescaled, gain) if rescaled_rmse < (1 - _MIN_UNIT_CHANGE) * old_rmse else (scorer, 1.0)


def _describe_kind(objective: Objective) -> str:
    return f"{objective.loss.feedback.value} {'with' if objective.has_bias else 'without'} biases"


def _reindex_side(
    vocabulary: Vocabulary, embedding: Embedding, ratings: Ratings, axis: int
) -> tuple[Embedding, Int32Array]:
    """The embedding over the ids of `ratings`, and their degrees there, with 0 for an id that it does not know."""
    name, indices = vocabulary.name, vocabulary.find_indices(ratings._id_maps[axis].storage)
    degrees = np.where(indices >= 0, ratings._pattern.get_degrees(axis), 0)
    if not degrees.any():
        raise ValueError(f"start knows none of these {name}s; check that it is the right model, or fit without it")
    if dropped_count := np.count_nonzero(vocabulary.degrees) - np.count_nonzero(degrees):
        warn_caller(
            f"{dropped_count:,} {name}s of start have no ratings here, and will not be in the new model; to keep them, "
            f"pass the old ratings too, or add the new ones with with_{name}s"
        )
    factors = np.where(degrees[:, None] > 0, embedding.factors[indices], 0)
    return Embedding(factors, embedding.biases[indices], embedding.objective), degrees


def _fold_in_new_ids(scorer: FactorScorer, ratings: Ratings, axis: int) -> FactorScorer:
    """`scorer` has the ids of `ratings`, and zero factors for the new ones."""
    old, degrees = scorer.embeddings[axis], list(scorer.degrees)
    is_new = (degrees[axis] == 0) & (ratings._pattern.get_degrees(axis) > 0)
    if not is_new.any():
        return scorer
    usable = ratings._select_ids(axis, is_new)._select_ids(1 - axis, degrees[1 - axis] > 0)
    if not len(usable):
        return scorer
    factors, biases, _ = scorer.solve_rows(usable, axis, np.arange(len(degrees[1 - axis]), dtype=np.int32))
    degrees[axis] = degrees[axis] + usable._pattern.get_degrees(axis)
    embedding = Embedding(old.factors + factors, np.where(is_new, biases, old.biases), old.objective)
    return scorer.with_embedding(axis, embedding, (degrees[0], degrees[1]))
