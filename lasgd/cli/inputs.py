"""Reads a command's input files, and keeps its output from overwriting them."""

from argparse import Namespace
from pathlib import Path
from typing import get_args

import numpy as np

from lasgd.cli.console import print_note
from lasgd.cli.parser import list_input_paths
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.tables.event_weights import check_event_weights
from lasgd.data.tables.ratings_table import SourceColumns, get_value_name
from lasgd.data.tables.selection import ColumnSelection
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.paths import expand_paths, find_overlap
from lasgd.io.read import FileEntries, read_files
from lasgd.io.table_reader import Format, ReadOptions
from lasgd.models.contents import ModelContents
from lasgd.models.lists.strengths import has_long_tail
from lasgd.runtime import options
from lasgd.runtime.file_types import FileType
from lasgd.runtime.files import check_writable

# What the `values` option of a trainer that takes both ratings and events says about its input.
FEEDBACK_BY_VALUES = {"ratings": Feedback.EXPLICIT, "counts": Feedback.IMPLICIT}
# The top of the largest common rating scale.
_MAX_RATING = 100


def get_read_options(arguments: Namespace, model: ModelContents | None = None) -> ReadOptions:
    """Given a `model`, a column that the arguments do not select is the one that training used."""
    options.check_choice("format", arguments.format, get_args(Format))
    training_columns, value = None if model is None else model.trainer_record.get("columns"), arguments.value
    event_weights = check_event_weights(arguments.event_weights)
    if training_columns and value is None and arguments.min_value is None and event_weights is None:
        # A model that was trained on events reads events, whatever other columns the file has.
        value = None if "value" in training_columns else False
    selection = ColumnSelection(arguments.user, arguments.item, value, arguments.time, training_columns, event_weights)
    text = TextOptions(arguments.sep, arguments.encoding, arguments.header, arguments.decimal, arguments.comments)
    return ReadOptions(selection, text, arguments.format, arguments.missing_value)


def read_input(
    path: str | list[str], arguments: Namespace, feedback: Feedback | None, model: ModelContents | None = None
) -> tuple[Ratings, Feedback]:
    """`feedback` decides how duplicates are merged. None infers it from the file, and the result includes it."""
    paths = expand_paths(path)
    content = read_files(paths, get_read_options(arguments, model))
    feedback = feedback or _infer_feedback(content)
    ratings = content.to_ratings(arguments.duplicates or feedback.default_duplicates)
    # The policy suits `feedback`, so a trainer must not refuse its result.
    ratings._dropped_duplicate_count = 0
    if not arguments.quiet:
        source = paths[0] if len(paths) == 1 else f"{len(paths):,} files"
        print_note(f"read {len(ratings):,} ratings from {source} ({format_roles(ratings.source_columns or {})})")
    return ratings, feedback


def read_model_input(arguments: Namespace, model: ModelContents) -> Ratings:
    """Reads the command's file as the training data of `model` was read."""
    feedback = FEEDBACK_BY_VALUES.get(model.prediction_scorer.describe_choices().get("values", ""), model.feedback)
    return read_input(arguments.file, arguments, feedback, model)[0]


def _infer_feedback(content: FileEntries) -> Feedback:
    """Values that may be ratings count as such, since a model of ratings also has good lists."""
    values, metadata, name = content.entries.values, content.entries.metadata, get_value_name(content.source_columns)
    if values is None or name.is_count or metadata.is_quantity or metadata.has_event_weights:
        return Feedback.IMPLICIT
    minimum, maximum = values.min(), values.max()
    is_off_scale = minimum >= 0 and maximum > _MAX_RATING and not name.is_rating
    are_counts = is_off_scale and has_long_tail(values) and np.array_equal(values, values.round())
    return Feedback.IMPLICIT if are_counts or (minimum == maximum and len(values) > 1) else Feedback.EXPLICIT


def format_roles(source_columns: SourceColumns) -> str:
    return ", ".join(
        f"{role.replace('_', ' ')}: {column if isinstance(column, str) else f'column {column}'}"
        for role, column in source_columns.items()
    )


def check_output(output: str | None, file_type: FileType, arguments: Namespace) -> None:
    """Call before the work starts, so that an unusable `output` does not waste it."""
    if output is None:
        return
    if Path(output).is_file() and any(find_overlap([path, output]) for path in list_input_paths(arguments)):
        raise ValueError(f"{output} is also an input; choose another output")
    check_writable(output, file_type)
