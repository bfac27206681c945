"""Converts the arguments of `lasgd fit` to test ratings and checkpoints, and checks its files."""

from argparse import Namespace
from pathlib import Path
from typing import get_args

from lasgd.cli.inputs import check_output, read_input
from lasgd.cli.parser import AUTO_METHOD
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.split import SplitBy
from lasgd.io.paths import check_distinct, expand_paths, find_overlap
from lasgd.models.formats.model_file import MODEL_FILE
from lasgd.models.history import get_image_type
from lasgd.runtime import options
from lasgd.training.checkpoint import CHECKPOINT_FILE
from lasgd.training.trainer import Trainer


def parse_test_fraction(arguments: Namespace) -> float | None:
    """The value of `--test` if it is a number, and otherwise None."""
    try:
        return float(arguments.test)
    except TypeError, ValueError:
        return None


def needs_refit(arguments: Namespace) -> bool:
    """Whether the saved model needs a fit of its own, because the evaluated one lacks some of the input."""
    return arguments.output is not None and parse_test_fraction(arguments) is not None


def get_refit_checkpoint(arguments: Namespace) -> str | None:
    """The first fit's checkpoint must remain, so that the same command can resume during the second."""
    return f"{arguments.checkpoint}.refit" if arguments.checkpoint is not None and needs_refit(arguments) else None


def get_ranking_checkpoint(checkpoint: str | None) -> str | None:
    """The checkpoint of the trainer that ranks, given that of the trainer that predicts."""
    return None if checkpoint is None else f"{checkpoint}.ranking"


def read_test_file(arguments: Namespace, feedback: Feedback, trainer: Trainer) -> Ratings | None:
    """`feedback` is that of the training file."""
    if arguments.test is None:
        return None
    test, _ = read_input(arguments.test, arguments, feedback)
    trainer._feedback.check_test_data("the test ratings", test)
    return test


def check_files(arguments: Namespace) -> None:
    """Call before training starts, so that an unusable output does not waste it."""
    if arguments.output is None and arguments.test is None and arguments.plot is None:
        raise ValueError("give -o MODEL to save the model, --test to evaluate it, or both")
    if arguments.split is not None:
        options.check_choice("split", arguments.split, get_args(SplitBy))
    if arguments.test is None and (arguments.patience or arguments.split or arguments.n or arguments.min_value):
        raise ValueError(
            "--patience, --split, -n and --min-value need held-out ratings; give --test, such as --test 0.1"
        )
    paths = expand_paths(arguments.file)
    check_distinct(paths)
    has_test_file = arguments.test is not None and parse_test_fraction(arguments) is None
    for test_path in expand_paths(arguments.test) if has_test_file else ():
        if find_overlap([*paths, test_path]):
            raise ValueError(f"the --test file {test_path} is also among the training files")
    checkpoints = [arguments.checkpoint, get_refit_checkpoint(arguments)]
    if arguments.method == AUTO_METHOD:
        checkpoints += [get_ranking_checkpoint(checkpoint) for checkpoint in checkpoints]
    outputs = [path for path in (arguments.output, *checkpoints, arguments.plot) if path is not None]
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise ValueError("the model, the checkpoint and the plot need a file each")
    check_output(arguments.output, MODEL_FILE, arguments)
    for checkpoint in checkpoints:
        check_output(checkpoint, CHECKPOINT_FILE, arguments)
    if arguments.plot is not None:
        check_output(arguments.plot, get_image_type(arguments.plot), arguments)
