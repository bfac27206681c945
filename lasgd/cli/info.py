"""`lasgd info`: describes the machine, a model or a file of ratings."""

from argparse import Namespace

import numpy as np

from lasgd import __version__
from lasgd.cli.console import format_sizes, print_fields
from lasgd.cli.inputs import read_input
from lasgd.data.axes import AXIS_NAMES
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics, describe_missing_overlap
from lasgd.models.contents import ModelContents
from lasgd.models.formats.model_file import is_model_file, read_model
from lasgd.models.history import get_kept_epoch
from lasgd.runtime._machine import are_threads_pinned, get_supported_instruction_sets
from lasgd.runtime.kernels import get_instruction_set
from lasgd.runtime.numa import read_node_cpus
from lasgd.runtime.threads import get_default_thread_count


def run_command(arguments: Namespace) -> None:
    if arguments.file is None:
        print_fields(_describe_machine())
    elif is_model_file(arguments.file):
        print_fields(_describe_model(read_model(arguments.file)))
    else:
        print_fields(_describe_ratings(*read_input(arguments.file, arguments, None)))


def _describe_machine() -> dict[str, object]:
    nodes = "; ".join(f"{node} with processors {cpus}" for node, cpus in read_node_cpus().items())
    return {
        "version": __version__,
        "kernel": f"{get_instruction_set()} (of {', '.join(get_supported_instruction_sets())})",
        "threads": get_default_thread_count(),
        "NUMA nodes": nodes or "none listed",
        "pinning": "on" if are_threads_pinned() else "off (OMP_PROC_BIND=spread turns it on)",
    }


def _describe_model(model: ModelContents) -> dict[str, object]:
    history, record, (minimum, maximum) = model.history, model.trainer_record, model.value_range
    method = f"{record['method']}, {record['rule']} rule" if "rule" in record else record["method"]
    fields: dict[str, object] = {
        "users": f"{len(model.users):,}",
        "items": f"{len(model.items):,}",
        **model.prediction_scorer.describe(),
        "method": method,
    }
    if "ranking" in record:
        fields["lists"] = f"{record['ranking']['method']}, with {format_sizes(model.ranking_scorer.describe())}"
    fields |= model.ranking_scorer.describe_choices() | {"seen items": "left out" if model.seen is None else "kept"}
    if not history:
        return fields
    return fields | {
        "ratings": f"{model.users.degrees.sum():,}, from {minimum:g} to {maximum:g}",
        "epochs": f"{len(history)}, of which number {history.kept} was kept" if record["patience"] else len(history),
        "train RMSE": f"{get_kept_epoch(history).train_rmse:.6g}",
        "seed": record["seed"],
        "kernel": record["kernel"],
    }


def _describe_ratings(ratings: Ratings, feedback: Feedback) -> dict[str, object]:
    shard = RatingsShard(ratings)
    mean, deviation, minimum, maximum = compute_statistics(shard, get_default_thread_count())
    fields: dict[str, object] = {
        "ratings": f"{len(ratings):,}",
        "values": f"{minimum:g} to {maximum:g}, mean {mean:.6g}, deviation {deviation:.6g}",
    }
    if feedback is Feedback.IMPLICIT:
        fields["values"] = f"events, not ratings ({fields['values']})"
    for axis, name in enumerate(AXIS_NAMES):
        degrees = ratings._pattern.get_degrees(axis)
        fields[f"{name}s"] = (
            f"{len(degrees):,}, with {degrees.min():,} to {degrees.max():,} ratings (median {np.median(degrees):g})"
        )
    if description := describe_missing_overlap(shard):
        fields["overlap"] = f"none: {description}"
    return fields
