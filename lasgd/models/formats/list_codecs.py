"""Stores an `ItemItemScorer` or a `BlendScorer` in a model file."""

import math
from typing import Any

import numpy as np

from lasgd.data.pattern import SparsityPattern
from lasgd.models.formats.codec import FINITE, ScorerCodec, StoredScorer, parse_fields, serialize_fields
from lasgd.models.formats.factor_codec import FACTOR_CODEC
from lasgd.models.lists.blend import MAX_WEIGHT, WEIGHT_NAMES, Blend
from lasgd.models.lists.blend_scorer import BlendScorer
from lasgd.models.lists.item_item_scorer import ItemItemScorer
from lasgd.models.lists.strengths import MAX_STRENGTH, ValueScale
from lasgd.models.lists.timeline import COUNT_HALF_LIVES, Timeline
from lasgd.neighbors.graph import MIN_COSINE, MIN_STRENGTH, NeighborGraph
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.regression import RegressionOptions
from lasgd.neighbors.search import SUM_COUNT
from lasgd.runtime.archive import ValueRange, check_condition
from lasgd.runtime.arrays import Array, compute_offsets
from lasgd.solve.scaler import FLOAT32_MAX

_VALUE_SCALE_KEYS = {"typical": "typical", "lowest_rating": "lowest_rating"}
_OPTION_KEYS = {name: name for name in ("neighbors", "regularization", "degree_regularization")}
_NON_NEGATIVE = ValueRange(0, FLOAT32_MAX, "a weight or a count is negative or not finite")
_POSITIVE = ValueRange(float(np.float32(MIN_COSINE)), FLOAT32_MAX, "a cosine or a scale is not positive and finite")
_STRENGTHS = ValueRange(0, MAX_STRENGTH, "a strength is out of range")


def _create_item_item_header(scorer: ItemItemScorer) -> dict[str, Any]:
    return {
        "values": serialize_fields(scorer.value_scale, _VALUE_SCALE_KEYS),
        "regression": serialize_fields(scorer.options, _OPTION_KEYS),
    }


def _read_item_item_scorer(stored: StoredScorer) -> ItemItemScorer:
    if stored.seen is None:
        raise ValueError("the seen items are missing")
    item_count, entry_count = len(stored.items), len(stored.seen.base)
    strengths = stored.read("strengths", np.float32, entry_count, value_range=_STRENGTHS)
    check_condition(not strengths[strengths < MIN_STRENGTH].any(), _STRENGTHS.error_message)
    pattern = SparsityPattern(compute_offsets(stored.users.degrees), stored.seen.base, item_count)
    histories = Histories(pattern, strengths, _read_optional(stored, "repeat_scores", entry_count, FINITE))

    offsets = compute_offsets(stored.read_counts("edge_counts", item_count))
    edge_count, valid_items = int(offsets[-1]), ValueRange(0, item_count - 1, "an edge's target does not exist")
    graph = NeighborGraph(
        SparsityPattern(
            offsets, stored.read("edge_targets", np.int32, edge_count, value_range=valid_items), item_count
        ),
        stored.read("edge_weights", np.float32, edge_count, value_range=_NON_NEGATIVE),
        stored.read("edge_cosines", np.float32, edge_count, value_range=_POSITIVE),
    )
    popularities = stored.read("popularities", np.float32, item_count, value_range=_NON_NEGATIVE)
    value_scale = ValueScale(**parse_fields(stored.header["values"], _VALUE_SCALE_KEYS))
    low = value_scale.lowest_rating
    is_valid = math.isfinite(value_scale.typical) and (value_scale.typical > 0 if low is None else math.isfinite(low))
    check_condition(is_valid, "the scale of the values is invalid")
    options = RegressionOptions(**parse_fields(stored.header["regression"], _OPTION_KEYS)).validate()
    return ItemItemScorer(histories, graph, popularities, value_scale, options)


def _create_blend_header(scorer: BlendScorer) -> dict[str, Any]:
    half_life = math.inf if scorer.timeline is None else scorer.timeline.half_life
    return {
        "neighbors": _create_item_item_header(scorer.neighbors),
        "factors": FACTOR_CODEC.create_header(scorer.factors),
        "weights": dict(scorer.blend.weights),
        # JSON has no infinity.
        "half_life": half_life if half_life < math.inf else None,
    }


def _read_blend_scorer(stored: StoredScorer) -> BlendScorer:
    neighbors = _read_item_item_scorer(stored.select_nested("neighbors"))
    factors, item_count = FACTOR_CODEC.read_scorer(stored.select_nested("factors")), len(stored.items)
    check_condition(factors.feedback is neighbors.feedback, "the factors of a blend are not of implicit feedback")
    timeline, half_life = None, float(stored.header["half_life"] or math.inf)
    if "time_quantiles" in stored:
        timeline = Timeline(stored.read("time_quantiles", np.float64, None), half_life)
        check_condition(np.array_equal(timeline.quantiles, np.sort(timeline.quantiles)), "the times are not sorted")
    weights = {name: float(stored.header["weights"][name]) for name in WEIGHT_NAMES}
    is_valid = half_life > 0 and all(abs(weight) <= MAX_WEIGHT for weight in weights.values())
    check_condition(is_valid, "a weight is out of range")
    column_count = 2 if timeline is None else 2 + len(COUNT_HALF_LIVES)
    blend = Blend(
        weights,
        stored.read("centers", np.float32, max(4, column_count + 1), value_range=_POSITIVE),
        stored.read("scales", np.float32, 2 + SUM_COUNT, value_range=_POSITIVE),
        stored.read("gram_matrix", np.float32, factors.factor_count, factors.factor_count, value_range=FINITE),
    )
    user_totals = stored.read("user_totals", np.float32, len(stored.users), value_range=_NON_NEGATIVE)
    item_counts = stored.read("item_counts", np.float32, item_count, column_count, value_range=_NON_NEGATIVE)
    repeat_rates = _read_optional(stored, "repeat_rates", item_count, _POSITIVE)
    return BlendScorer(neighbors, factors, blend, timeline, user_totals, item_counts, repeat_rates)


def _read_optional(stored: StoredScorer, name: str, length: int, value_range: ValueRange) -> Array | None:
    return stored.read(name, np.float32, length, value_range=value_range) if name in stored else None


ITEM_ITEM_CODEC = ScorerCodec(ItemItemScorer, _create_item_item_header, _read_item_item_scorer)
BLEND_CODEC = ScorerCodec(BlendScorer, _create_blend_header, _read_blend_scorer)
