"""Folds users or items into a model: extends its ids and seen items, and has each scorer fit the new rows."""

from dataclasses import replace

import numpy as np

from lasgd.data.axes import USER_AXIS
from lasgd.data.ids.extension import IdMapExtension
from lasgd.data.pattern import SparsityPattern
from lasgd.data.ratings import Ratings
from lasgd.models.contents import ModelContents
from lasgd.models.formats.libmf import check_foldable
from lasgd.models.scorer import FoldIn
from lasgd.models.vocabulary import Vocabulary
from lasgd.runtime.arrays import Int32Array, compute_offsets
from lasgd.runtime.messages import escape_text, warn_caller


def fold_in(model: ModelContents, ratings: Ratings, axis: int) -> ModelContents:
    """Returns `model` with each id of `ratings` on `axis` added or refreshed."""
    check_foldable(model)
    ratings = model.prediction_scorer.convert_fold_in_data("ratings", ratings)
    extended, fixed = _orient_pair(axis, model.vocabularies)
    fixed_indices = fixed.find_indices(ratings._id_maps[1 - axis].storage)
    usable = ratings._select_ids(1 - axis, fixed_indices >= 0)
    if not len(usable):
        raise ValueError(
            f"the model knows none of the {fixed.name}s in these ratings; check that users and items are not "
            "swapped, and that the ids have the same format"
        )
    rows = usable._pattern.get_degrees(axis).nonzero()[0]
    row_degrees, row_ids = usable._pattern.get_degrees(axis)[rows], ratings._id_maps[axis].take(rows)
    extension = IdMapExtension(extended.id_map, row_ids)
    # For each rating, its position in `rows` and the model's index of its id on the other axis.
    row_positions = np.zeros(ratings.shape[axis], np.int32)
    row_positions[rows] = np.arange(len(rows))
    labels = usable._pattern.expand_labels(*_orient_pair(axis, (row_positions, fixed_indices)))
    entry_rows, entry_columns = _orient_pair(axis, labels)

    old_degrees = np.where(extension.old_indices >= 0, extended.degrees[extension.old_indices], 0)
    is_old_entry, retained_counts = old_degrees[entry_rows] > 0, row_degrees
    # Without the seen items, only the degrees can be compared.
    if model.seen is not None and is_old_entry.any():
        pairs = _orient_pair(axis, (extension.old_indices[entry_rows[is_old_entry]], entry_columns[is_old_entry]))
        is_old_entry[is_old_entry] = model.seen.contains(*pairs)
        retained_counts = np.bincount(entry_rows[is_old_entry], minlength=len(rows)).astype(np.int32)
    if (is_incomplete := retained_counts < old_degrees).any():
        first = int(is_incomplete.argmax())
        raise ValueError(
            f"{extended.name} {escape_text(row_ids.array[first])} is in the model, and these ratings omit "
            f"{old_degrees[first] - retained_counts[first]:,} of its earlier {fixed.name}s; "
            f"to refresh a known {extended.name}, pass all its ratings, old and new"
        )
    if skipped_count := len(ratings) - len(usable):
        warn_caller(
            f"skipped {skipped_count:,} of {len(ratings):,} ratings, whose {fixed.name} the model does not know"
        )

    new_columns, fixed_degrees = entry_columns[~is_old_entry], fixed.degrees.copy()
    np.add.at(fixed_degrees, new_columns, np.int32(1))
    extended = Vocabulary(extended.name, extension.ids, extension.extend_array(extended.degrees, row_degrees))
    users, items = _orient_pair(axis, (extended, replace(fixed, degrees=fixed_degrees)))
    values = usable.values
    value_range = min(model.value_range[0], float(values.min())), max(model.value_range[1], float(values.max()))
    degrees = users.degrees, items.degrees
    update = FoldIn(axis, usable, fixed_indices, rows, extension, degrees, ~is_old_entry, value_range)
    scorers = tuple(scorer.fold_in(update) for scorer in model.scorers)

    seen = model.seen
    if seen is not None and axis == USER_AXIS:
        lists = _create_sorted_lists(entry_rows, entry_columns, row_degrees, len(items))
        seen = seen.with_users(extension, lists, users.degrees)
    elif seen is not None:
        seen = seen.with_items(extension, new_columns, extension.indices[entry_rows[~is_old_entry]], users.degrees)
    return replace(model, users=users, items=items, seen=seen, scorers=scorers, value_range=value_range)


def _orient_pair[T](axis: int, pair: tuple[T, T]) -> tuple[T, T]:
    """Converts (users, items) to (`axis`, the other axis), and back."""
    return pair if axis == USER_AXIS else (pair[1], pair[0])


def _create_sorted_lists(rows: Int32Array, items: Int32Array, degrees: Int32Array, item_count: int) -> SparsityPattern:
    # The model's items can sort differently from those of the ratings, if only one of them has text ids.
    sorted_items = np.sort(rows.astype(np.int64) << 32 | items).astype(np.int32)
    return SparsityPattern(compute_offsets(degrees), sorted_items, item_count)
