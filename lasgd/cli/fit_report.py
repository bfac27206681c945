"""Prints the results of `lasgd fit`."""

import sys
from argparse import Namespace

from lasgd.cli.console import format_sizes, print_fields, print_note
from lasgd.cli.evaluate import format_metrics
from lasgd.data.ratings import Ratings
from lasgd.models.history import get_kept_epoch
from lasgd.models.model import Model


def report_training(model: Model, seconds: float, arguments: Namespace, suffix: str = "") -> None:
    if arguments.quiet:
        return
    contents, history = model._contents, model.history
    sizes = ", then ".join(format_sizes(scorer.describe()) for scorer in contents.scorers) or "a model"
    print_note(f"trained {sizes} on {contents.users.degrees.sum():,} ratings in {seconds:.2f} s{suffix}")
    if arguments.patience:
        print_note(
            f"kept epoch {history.kept} of {len(history)}; the test ratings selected it, so their metrics are "
            "slightly optimistic"
        )


def report_refit(model: Model, seconds: float, arguments: Namespace) -> None:
    if not arguments.quiet:
        print_note(f"trained the saved model on all {model._contents.users.degrees.sum():,} ratings in {seconds:.2f} s")


def report_results(model: Model, test: Ratings | None, arguments: Namespace) -> None:
    if arguments.plot is not None:
        model.history.plot(arguments.plot)
    metrics = {"train RMSE": f"{get_kept_epoch(model.history).train_rmse:.6g}"}
    print_fields(metrics if test is None else metrics | format_metrics(model, test, arguments))
    # A second fit may follow, which a pipe should not have to wait for.
    sys.stdout.flush()
