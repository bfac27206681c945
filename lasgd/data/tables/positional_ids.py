"""Finds the id columns of a table whose column names, if it has any, identify no role."""

import re
from itertools import groupby

from lasgd.data.tables.sample import WIDE_HINT, SampledColumn, create_ambiguity_error

_SPARSE_FEATURE_PATTERN = re.compile(r"\d+:-?[\d.]+")
_ALL_ROLES = ("user", "item", "value")
_MAX_LABEL_COUNT = 11


def find_positional_ids(
    unassigned: list[SampledColumn], roles: list[str], needs_value: bool, columns: list[SampledColumn]
) -> list[SampledColumn]:
    """For the id `roles`, the first columns that are not dates, unless the sample contradicts that reading."""
    id_count = len(roles)
    candidates = [column for column in unassigned if not column.is_date and not column.is_clock]
    ids = candidates[:id_count]
    if len(ids) < id_count:
        cause = "there must be a user column and an item column, and a date is never an id"
        raise create_ambiguity_error(cause, columns, _ALL_ROLES[:2])
    others = [column for column in candidates[id_count:] if not column.is_time]
    if contradiction := _find_contradiction(ids, others, needs_value, "item" in roles):
        raise create_ambiguity_error(contradiction, columns, _ALL_ROLES, WIDE_HINT if len(others) > 1 else "")
    return ids


def _find_contradiction(
    ids: list[SampledColumn], others: list[SampledColumn], needs_value: bool, infers_item: bool
) -> str | None:
    if all(column.matches_all(_SPARSE_FEATURE_PATTERN) for column in (ids[-1], *others)) and ids[0].is_numeric:
        return "the rows look like libFM's `value index:1 index:1`, not like user, item, value"
    if fractional := [column for column in ids if column.has_fractions]:
        return f"column {fractional[0].position} has fractions, so it looks like values and not like ids"
    if not others:
        return None
    third = others[0]
    third_may_be_id = third.has_large_integers or not third.is_numeric
    if ids[0].position == 0 and ids[0].is_row_numbers and (not needs_value or any(c.is_numeric for c in others[1:2])):
        return "the first column may contain row numbers or ids"
    if third_may_be_id and (times := [column for column in ids if column.is_recent_unix_time]):
        return f"column {times[0].position} may contain times or ids"
    if third_may_be_id and len(ids) == 2 and _is_label(ids[0], ids[1]):
        return "the first column may contain labels or user ids"
    # A text column after the value is a review or a title. One before it competes with the item.
    is_unnamed_text = third.header is None and not third.is_numeric
    if infers_item and is_unnamed_text and 2 * third.distinct_count > ids[-1].distinct_count:
        return f"columns {ids[-1].position} and {third.position} both look like ids"
    return None


def _is_label(first: SampledColumn, second: SampledColumn) -> bool:
    """A file that is sorted by user also starts with few small ids, but in runs and with distinct items."""
    if not first.is_rating_like or first.distinct_count > _MAX_LABEL_COUNT:
        return False
    run_count = sum(1 for _ in groupby(first.entries))
    pair_count = len(set(zip(first.entries, second.entries, strict=True)))
    return run_count > 2 * first.distinct_count or 2 * pair_count < len(first.entries)
