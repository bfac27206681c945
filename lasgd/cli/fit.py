"""`lasgd fit`: trains a model, and saves or evaluates it."""

import time
from argparse import Namespace
from dataclasses import replace

from lasgd.cli.console import print_note
from lasgd.cli.fit_method import (
    check_options,
    create_trainers,
    describe_selection,
    get_required_feedback,
    select_methods,
)
from lasgd.cli.fit_options import (
    check_files,
    get_ranking_checkpoint,
    get_refit_checkpoint,
    needs_refit,
    parse_test_fraction,
    read_test_file,
)
from lasgd.cli.fit_report import report_refit, report_results, report_training
from lasgd.cli.inputs import read_input
from lasgd.cli.parser import AUTO_METHOD
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.models.model import Model, load
from lasgd.runtime.messages import warn_caller
from lasgd.training.trainer import Trainer
lazy from lasgd.cli.fit_mpi import run_distributed


def run_command(arguments: Namespace) -> None:
    if arguments.mpi:
        run_distributed(arguments)
        return
    selection, progress = select_methods(arguments), False if arguments.quiet else None
    check_options(selection, arguments)
    check_files(arguments)
    start = None if arguments.start is None else load(arguments.start)
    if start is not None:
        selection = dict.fromkeys(Feedback, selection[start._contents.feedback])
    train, feedback = read_input(arguments.file, arguments, get_required_feedback(selection, arguments))
    if arguments.method == AUTO_METHOD and not arguments.quiet:
        print_note(describe_selection(selection[feedback], arguments))
    trainer, *rankers = create_trainers(selection[feedback], arguments)
    train, test, refit_ratings = _hold_out_test(train, feedback, trainer, arguments)
    if start is not None and test is not None:
        test = _select_unseen_pairs(test, start, arguments)

    start_time, checkpoint = time.perf_counter(), arguments.checkpoint
    validation = test if arguments.patience or arguments.plot else None
    model = trainer.fit(train, validation=validation, start=start, checkpoint=checkpoint, progress=progress)
    model = _add_ranking_scorers(model, rankers, train, checkpoint, progress)
    report_training(model, time.perf_counter() - start_time, arguments)
    if refit_ratings is None:
        _save_model(model, arguments)
    report_results(model, test, arguments)
    if refit_ratings is not None:
        record = model._contents.trainer_record
        start_time, checkpoint = time.perf_counter(), get_refit_checkpoint(arguments)
        # The second fit reuses their memory.
        del model, train, test, validation
        model = trainer._refit(refit_ratings, record, start, checkpoint, progress)
        model = _add_ranking_scorers(model, rankers, refit_ratings, checkpoint, progress)
        _save_model(model, arguments)
        report_refit(model, time.perf_counter() - start_time, arguments)


def _hold_out_test(
    ratings: Ratings, feedback: Feedback, trainer: Trainer, arguments: Namespace
) -> tuple[Ratings, Ratings | None, Ratings | None]:
    """Returns the training ratings, any test ratings, and all the ratings if a second fit needs them."""
    if (fraction := parse_test_fraction(arguments)) is None:
        return ratings, read_test_file(arguments, feedback, trainer), None
    train, test = ratings.split(fraction, seed=arguments.seed, by=arguments.split or "random")
    return train, test, ratings if needs_refit(arguments) else None


def _add_ranking_scorers(
    model: Model, rankers: list[Trainer], ratings: Ratings, checkpoint: str | None, progress: bool | None
) -> Model:
    """`model` was trained on `ratings`, so it has the ids and the seen items of each ranker's model."""
    contents = model._contents
    for ranker in rankers:
        ranking = ranker.fit(ratings, checkpoint=get_ranking_checkpoint(checkpoint), progress=progress)._contents
        record = contents.trainer_record | {"ranking": ranking.trainer_record}
        contents = replace(contents, scorers=(*contents.scorers, ranking.ranking_scorer), trainer_record=record)
    return Model(contents)


def _select_unseen_pairs(test: Ratings, start: Model, arguments: Namespace) -> Ratings:
    """A pair that `start` was trained on is not held out from a model that continues from it."""
    if start._contents.seen is None:
        warn_caller("the --start model does not store its seen items, so it may have been trained on the test ratings")
    is_seen = start._contents.compute_seen_mask(test)
    if is_seen.all():
        raise ValueError(f"the --start model was trained on all {len(test):,} test pairs; omit --test or --start")
    if is_seen.any() and not arguments.quiet:
        print_note(f"left out {is_seen.sum():,} of {len(test):,} test pairs, which the --start model was trained on")
    return test._select_entries(~is_seen)


def _save_model(model: Model, arguments: Namespace) -> None:
    if arguments.output is not None:
        model.save(arguments.output, seen=not arguments.no_seen)
