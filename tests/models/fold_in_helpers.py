"""Helpers for the tests that run fold-in on both axes."""

import pytest

import lasgd
from lasgd.data.axes import AXES, USER_AXIS

parametrize_axes = pytest.mark.parametrize("axis", AXES, ids=["users", "items"])


def fold_in(model, axis, *columns):
    return (model.with_users if axis == USER_AXIS else model.with_items)(lasgd.Ratings(*columns))


def get_seen_pairs(model):
    """The (user id, item id) pairs, as text, that `model` excludes from its lists."""
    pattern = model._contents.seen.to_pattern(len(model.item_ids))
    return set(zip(*pattern.expand_labels(model.user_ids.astype(str), model.item_ids.astype(str)), strict=True))
