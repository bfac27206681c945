"""Prepares each rank's data for the one training pipeline, and gathers the ranks' results into one model."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lasgd.data.axes import USER_AXIS
from lasgd.data.duplicates import DuplicatePolicy
from lasgd.data.entries import Entries
from lasgd.data.statistics import compute_statistics
from lasgd.models.contents import ModelContents
from lasgd.models.factors.scorer import get_factor_scorer
from lasgd.models.formats.model_file import MODEL_FILE
from lasgd.models.history import Epoch
from lasgd.mpi.communicator import Communicator
from lasgd.mpi.redistribute import Distribution, redistribute_ratings
from lasgd.mpi.ring import RingRun
from lasgd.mpi.shard import DistributedShard
from lasgd.mpi.storage import DistributedCheckpoint, save_model
from lasgd.runtime.files import FilePath, check_writable
from lasgd.runtime.kernels import use_instruction_set
from lasgd.runtime.messages import Option, OptionError
from lasgd.runtime.options import check_type
from lasgd.sgd.trainer import SGD
from lasgd.training.checkpoint import CHECKPOINT_FILE
from lasgd.training.loop import Callback
from lasgd.training.run import TrainingData
from lasgd.training.trainer import FitArguments


class JobOptions(NamedTuple):
    duplicates: DuplicatePolicy | None
    output: FilePath | None
    with_seen_items: bool
    checkpoint: FilePath | None
    progress: bool | None
    callback: Callback | None
    returns_on_all_ranks: bool  # otherwise only the root gets the model


def train_distributed(
    trainer: SGD, local_entries: list[Entries], options: JobOptions, communicator: Communicator
) -> ModelContents | None:
    """Returns the model without its seen items. Empties `local_entries`, as `redistribute_ratings` does."""
    _check_job(trainer, local_entries, options, communicator)
    # This is a collective operation, so a rank with its own thread count calls it too.
    default_threads = communicator.choose_thread_count()
    threads = trainer.threads or default_threads
    with use_instruction_set(communicator.choose_instruction_set()):
        distribution = redistribute_ratings(local_entries, options.duplicates, trainer, threads, communicator)
        shard = distribution.shard
        data = TrainingData(shard, compute_statistics(shard, threads), None, threads)
        callback = partial(_call_on_all_ranks, options.callback, communicator)
        arguments = FitArguments(None, options.checkpoint, communicator.is_root and options.progress, callback)
        local_model = trainer._train(_create_run(trainer, data, distribution), data, arguments, DistributedCheckpoint)
    model = _gather_users(local_model, shard, options.returns_on_all_ranks)
    if options.output is not None:
        save_model(options.output, model, shard, options.with_seen_items)
    return model


def _check_job(trainer: SGD, local_entries: list[Entries], options: JobOptions, communicator: Communicator) -> None:
    with communicator.propagate_errors():
        check_type("trainer", trainer, SGD, "; only SGD trains over MPI")
        if trainer.schedule not in ("async", "sync"):
            raise OptionError(
                t"{Option('schedule', trainer.schedule)} needs shared memory; over MPI, use async or sync"
            )
        if trainer.patience is not None:
            raise OptionError(t"{Option('patience')} needs validation, which a fit over MPI does not have")
        if any(entries.values is None for entries in local_entries):
            raise OptionError(
                t"the ratings must have values, but these are events without any; name their column with "
                t"{Option('value')}"
            )
        if any(entries.metadata.has_event_weights for entries in local_entries):
            raise OptionError(t"{Option('event_weights')} gives events, but a fit over MPI requires ratings")
        for path, file_type in ((options.output, MODEL_FILE), (options.checkpoint, CHECKPOINT_FILE)):
            if path is not None and communicator.is_root:
                check_writable(path, file_type)
    files = options.output is None, options.with_seen_items, options.checkpoint is None
    jobs = communicator.all_gather((replace(trainer, threads=None), options.duplicates, files))
    with communicator.propagate_errors():
        if jobs[communicator.rank] != jobs[0]:
            raise ValueError(f"rank {communicator.rank} has other options than rank 0; only the threads may differ")


def _create_run(trainer: SGD, data: TrainingData, distribution: Distribution) -> RingRun:
    shard, partition = distribution.shard, distribution.partition
    local_partition = partition._replace(row_parts=shard.select_local_rows(partition.row_parts))
    with shard.communicator.propagate_errors():
        trainer._check_data(data)
        plan = trainer.layout._build_plan(
            shard.ratings, local_partition, trainer.factors, trainer.seed, data.threads, fixed_column_slots=True
        )
    return trainer._create_planned_run(data, plan, partial(RingRun, distribution))


def _call_on_all_ranks(callback: Callback | None, communicator: Communicator, epoch: Epoch) -> bool:
    with communicator.propagate_errors():
        should_stop = callback is not None and bool(callback(epoch))
    return any(communicator.all_gather(should_stop))


def _gather_users(local_model: ModelContents, shard: DistributedShard, on_all_ranks: bool) -> ModelContents | None:
    scorer, gather = get_factor_scorer(local_model), shard.gather_rows if on_all_ranks else shard.gather_rows_on_root
    factors, biases = gather(scorer.users.factors), gather(scorer.users.biases)
    if factors is None or biases is None:
        return None
    users = replace(local_model.users, id_map=shard.id_maps[USER_AXIS], degrees=shard.degrees[USER_AXIS])
    scorer = scorer.with_embedding(USER_AXIS, replace(scorer.users, factors=factors, biases=biases), shard.degrees)
    return replace(local_model, users=users, seen=None, scorers=(scorer,))
