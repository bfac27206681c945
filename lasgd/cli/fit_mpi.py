"""`lasgd fit --mpi`: each rank reads some of the files, and all train one model."""

import os
import time
from argparse import Namespace

from lasgd.cli.console import print_note
from lasgd.cli.fit_method import create_trainers, select_methods
from lasgd.cli.fit_options import check_files, parse_test_fraction, read_test_file
from lasgd.cli.fit_report import report_results, report_training
from lasgd.cli.inputs import format_roles, get_read_options
from lasgd.cli.parser import USAGE_ERROR_STATUS
from lasgd.data.entries import Entries
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.io.paths import expand_paths, find_common_parent
from lasgd.io.read import read_entries
from lasgd.io.table_reader import ReadOptions
from lasgd.models.model import Model
from lasgd.mpi.communicator import Communicator
from lasgd.mpi.failures import abort_job_at_exit, is_collective, mark_collective
from lasgd.mpi.train import JobOptions, train_distributed
from lasgd.sgd.trainer import SGD


def run_distributed(arguments: Namespace) -> None:
    communicator = Communicator(None)
    try:
        with communicator:
            _fit_model(arguments, communicator)
    except BaseException as error:
        if not is_collective(error):
            abort_job_at_exit(USAGE_ERROR_STATUS)
        elif not communicator.is_root:
            raise mark_collective(SystemExit(USAGE_ERROR_STATUS)) from None
        raise


def _fit_model(arguments: Namespace, communicator: Communicator) -> None:
    # This also limits the operations that take no `threads` argument.
    os.environ["OMP_NUM_THREADS"] = str(communicator.choose_thread_count())
    test, paths, rank, rank_count = None, [], communicator.rank, communicator.size
    with communicator.propagate_errors():
        (trainer,) = create_trainers(select_methods(arguments)[Feedback.EXPLICIT], arguments)
        if not isinstance(trainer, SGD):
            raise ValueError("only --method sgd trains with --mpi")
        if unsupported := [name for name in ("start", "patience", "split") if getattr(arguments, name) is not None]:
            raise ValueError(f"--{unsupported[0]} does not work with --mpi")
        if communicator.is_root:
            check_files(arguments)
            paths, test = expand_paths(arguments.file), _read_test_ratings(arguments, trainer)
    # Each rank takes a contiguous range of the root's list, so the order of the ranks is that of the files.
    paths = communicator.all_gather(paths)[0]
    local_paths = paths[len(paths) * rank // rank_count : len(paths) * (rank + 1) // rank_count]
    with communicator.propagate_errors():
        read_options = get_read_options(arguments)._replace(partition_root=find_common_parent(paths))
        local_entries = _read_local_entries(local_paths, read_options, communicator.is_root and not arguments.quiet)

    start_time = time.perf_counter()
    options = JobOptions(
        duplicates=arguments.duplicates,
        output=arguments.output,
        with_seen_items=not arguments.no_seen,
        checkpoint=arguments.checkpoint,
        progress=False if arguments.quiet else None,
        callback=None,
        returns_on_all_ranks=False,
    )
    if (contents := train_distributed(trainer, local_entries, options, communicator)) is not None:
        model = Model(contents)
        report_training(model, time.perf_counter() - start_time, arguments, f", on {rank_count} ranks")
        report_results(model, test, arguments)


def _read_test_ratings(arguments: Namespace, trainer: SGD) -> Ratings | None:
    if arguments.n is not None or arguments.min_value is not None:
        raise ValueError("-n and --min-value do not work with --mpi; run lasgd evaluate on the model")
    if parse_test_fraction(arguments) is not None:
        raise ValueError("with --mpi, --test takes a file, not a fraction")
    return read_test_file(arguments, trainer._feedback, trainer)


def _read_local_entries(paths: list[str], read_options: ReadOptions, prints_roles: bool) -> list[Entries]:
    entries, source_columns = read_entries(paths, read_options)
    if entries is not None and prints_roles:
        print_note(f"the columns are {format_roles(source_columns)}")
    return [] if entries is None else [entries]
