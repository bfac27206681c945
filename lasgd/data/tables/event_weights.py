"""Converts a column of event types to values, with a weight for each type."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

from lasgd.data.columns import Column, InvalidEntryError, as_table_ids
from lasgd.data.ids.encoding import encode_ids
from lasgd.runtime import options
from lasgd.runtime.arrays import Float32Array
from lasgd.runtime.messages import Option, OptionError, OptionTypeError

type EventWeights = Mapping[str, float] | Mapping[int, float] | Mapping[str | int, float]

EVENT_TYPES_HINT = t", or set {Option('event_weights')} if the column has event types"
_OPTION = Option("event_weights", bare=True)
_MAX_DISPLAYED_TYPES = 20
_MAX_WEIGHT = float(np.finfo(np.float32).max)


def check_event_weights(event_weights: EventWeights | None) -> dict[str, float] | None:
    """Returns the weights keyed by text, since event types are compared as ids are: 1 and "1" are the same type."""
    if event_weights is None:
        return None
    options.check_type("event_weights", event_weights, Mapping, "; pass a dict such as {'view': 1, 'purchase': 4}")
    weights: dict[str, float] = {}
    for event_type, weight in event_weights.items():
        if isinstance(event_type, bool) or not isinstance(event_type, str | Integral):
            raise OptionTypeError(t"the event types in {_OPTION} must be integers or text, got {event_type!r}")
        if (name := str(event_type)) in weights:
            raise OptionError(t"{_OPTION} has the event type {name!r} twice")
        try:
            weights[name] = options.check_positive("event_weights", weight, or_zero=True)
        except (OptionError, OptionTypeError) as error:
            raise type(error)(t"each weight in {error} for {event_type!r}") from None
    if not 0 < (maximum := max(weights.values(), default=0)) <= _MAX_WEIGHT:
        raise OptionError(t"the maximum weight in {_OPTION} must be above 0 and fit in float32, got {maximum:g}")
    return weights


def weigh_events(column: Column, weights: Mapping[str, float]) -> Float32Array:
    """Returns the weight of each entry of a non-empty `column` of event types."""
    encoded = encode_ids(as_table_ids(column, "event"))
    event_types, indices = list(map(str, encoded.ids.array)), encoded.compute_indices()
    table = np.array([weights.get(event_type, np.nan) for event_type in event_types], np.float32)
    if (is_unknown := np.isnan(table)).any():
        position = int(is_unknown[indices].argmax())
        raise InvalidEntryError(
            t"the event type {reprlib.repr(event_types[indices[position]])} has no weight. The column has "
            t"{format_event_types(event_types)}; give each a weight in {_OPTION}, which may be 0",
            position,
        )
    return table.take(indices)


def format_event_types(event_types: Sequence[str]) -> str:
    omitted_count = len(event_types) - _MAX_DISPLAYED_TYPES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(reprlib.repr, event_types[:_MAX_DISPLAYED_TYPES])) + suffix
