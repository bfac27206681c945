"""Stores a `FactorScorer` in a model file."""

import math
from typing import Any

import numpy as np

from lasgd.data.axes import AXIS_NAMES
from lasgd.models.factors.embedding import Embedding
from lasgd.models.factors.predictor import Calibration
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.formats.codec import FINITE, ScorerCodec, StoredScorer, parse_fields, serialize_fields
from lasgd.models.vocabulary import Vocabulary
from lasgd.runtime.archive import check_condition
from lasgd.solve.losses import ConfidenceLoss, Loss, SquaredLoss
from lasgd.solve.objective import DegreeTrend, Objective
from lasgd.solve.scaler import TargetScaler

_UNITS_KEYS = {"centre": "center", "scale": "scale", "lowest": "minimum", "highest": "maximum"}
_CONFIDENCE_KEYS = {"alpha": "alpha", "unit": "log_unit", "user_power": "user_exponent", "item_power": "item_exponent"}
_OBJECTIVE_KEYS = {"per_rating": "penalty_per_rating", "per_row": "penalty_per_row", "bias": "bias_penalty"}
_TREND_KEYS = {"slopes": "slopes", "pivot": "reference_degree", "fewest": "min_degree", "most": "max_degree"}


def _create_header(scorer: FactorScorer) -> dict[str, Any]:
    loss = scorer.users.objective.loss
    return {
        "mean": scorer.calibration.mean,
        "cold_mean": scorer.calibration.cold_mean,
        "units": serialize_fields(scorer.scaler, _UNITS_KEYS),
        "confidence": None if isinstance(loss, SquaredLoss) else serialize_fields(loss, _CONFIDENCE_KEYS),
        "objectives": {
            name: _serialize_objective(embedding.objective)
            for name, embedding in zip(AXIS_NAMES, scorer.embeddings, strict=True)
        },
        "has_training_degrees": scorer.has_training_degrees,
    }


def _serialize_objective(objective: Objective) -> dict[str, Any]:
    trend = objective.prior_trend and serialize_fields(objective.prior_trend, _TREND_KEYS)
    return serialize_fields(objective, _OBJECTIVE_KEYS) | {"trend": trend}


def _read_scorer(stored: StoredScorer) -> FactorScorer:
    header, users, items = stored.header, stored.users, stored.items
    means = float(header["mean"]), float(header["cold_mean"])
    scaler = TargetScaler(**parse_fields(header["units"], _UNITS_KEYS))
    check_condition(all(map(math.isfinite, (*means, *scaler))) and scaler.scale > 0, "a constant is not finite")
    loss: Loss = SquaredLoss()
    calibration = Calibration(*means, *stored.value_range)
    if header["confidence"] is not None:
        loss, calibration = ConfidenceLoss(**parse_fields(header["confidence"], _CONFIDENCE_KEYS)), Calibration(*means)
    user_embedding, item_embedding = (_read_embedding(stored, vocabulary, loss) for vocabulary in (users, items))
    factor_counts = {embedding.factors.shape[1] for embedding in (user_embedding, item_embedding)}
    check_condition(
        len(factor_counts) == 1 and 0 not in factor_counts, "the users and the items differ in their factors"
    )
    has_bias = user_embedding.objective.has_bias
    is_consistent = has_bias == item_embedding.objective.has_bias and not (has_bias and loss.covers_all_pairs)
    check_condition(is_consistent, "the users and the items differ in their biases")
    degrees, event_counts = (users.degrees, items.degrees), None
    if "item_event_counts" in stored:
        event_counts = (
            stored.read_counts("user_event_counts", len(users)),
            stored.read_counts("item_event_counts", len(items)),
        )
    return FactorScorer(
        user_embedding, item_embedding, degrees, calibration, scaler, event_counts, bool(header["has_training_degrees"])
    )


def _read_embedding(stored: StoredScorer, vocabulary: Vocabulary, loss: Loss) -> Embedding:
    name = vocabulary.name
    factors = stored.read(f"{name}_factors", np.float32, len(vocabulary), None, value_range=FINITE)
    biases = stored.read(f"{name}_biases", np.float32, len(vocabulary), value_range=FINITE)
    fields = stored.header["objectives"][name]
    trend = None if fields["trend"] is None else DegreeTrend(**parse_fields(fields["trend"], _TREND_KEYS))
    objective = Objective(**parse_fields(fields, _OBJECTIVE_KEYS), prior_trend=trend, loss=loss)
    with np.errstate(all="ignore"):
        prior = np.array(objective.tabulate_prior(np.ones(1), factors.shape[1]))
    check_condition(np.isfinite(prior).all(), "an objective is not finite")
    return Embedding(np.ascontiguousarray(factors), biases, objective)


FACTOR_CODEC = ScorerCodec(FactorScorer, _create_header, _read_scorer)
