"""The one training loop: validation, early stopping, progress, callbacks and checkpoints."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
lazy import traceback

lazy from tqdm import tqdm

from lasgd.models.history import Epoch, History
from lasgd.training.checkpoint import Checkpoint, LoopState
from lasgd.training.run import DivergenceError, EpochResult, TrainingRun
from lasgd.training.validation import Validator, get_validation_score

type Callback = Callable[[Epoch], object]


class StoppingPoint(NamedTuple):
    """The epochs that led to the model that early stopping kept."""

    epoch_count: int
    cooldown_count: int


class TrainingOptions(NamedTuple):
    epochs: int
    patience: int | None
    tolerance: float | None
    validator: Validator | None
    checkpoint: Checkpoint | None
    progress: bool | None
    callback: Callback | None
    stopping_point: StoppingPoint | None  # of another fit, which replaces `epochs` and `tolerance`


def run_training(run: TrainingRun, options: TrainingOptions) -> tuple[History, StoppingPoint]:
    """Leaves `run` in the state of the kept epoch. Python runs between epochs, so Ctrl-C takes effect there."""
    while True:
        try:
            return _run_epochs(run, options)
        except DivergenceError as error:
            # The frames refer to the diverged factors, which must be freed before new ones are allocated.
            traceback.clear_frames(error.__traceback__)
            if not run.try_restart():
                raise
        if options.checkpoint is not None:
            options.checkpoint.delete()


def _run_epochs(run: TrainingRun, options: TrainingOptions) -> tuple[History, StoppingPoint]:
    loop, checkpoint = LoopState(), options.checkpoint
    if checkpoint is not None and checkpoint.exists():
        state, loop = checkpoint.load(run.get_state())
        run.set_state(state)
        del state
    epochs = loop.epochs

    def run_and_record(run_epoch: Callable[[], EpochResult], save_checkpoint: bool) -> bool:
        """Returns whether the callback asked to stop."""
        start_time = time.perf_counter()
        result = run_epoch()
        seconds = time.perf_counter() - start_time
        metrics = {} if options.validator is None else options.validator.compute_metrics(run.get_scorer())
        epochs.append(epoch := Epoch(len(epochs) + 1, seconds, **result._asdict(), **metrics))
        if options.patience is not None and (
            not loop.best_epoch or get_validation_score(epoch) > get_validation_score(epochs[loop.best_epoch - 1])
        ):
            loop.best_epoch, loop.best_state = epoch.number, run.get_state()
        if checkpoint is not None and save_checkpoint:
            checkpoint.save(run.get_state(), loop)
        update_progress(epoch)
        return options.callback is not None and bool(options.callback(epoch))

    if options.stopping_point is not None:
        options = options._replace(epochs=options.stopping_point.epoch_count, tolerance=None)
    with _open_progress_bar(options.epochs, len(epochs), options.progress) as update_progress:
        is_stopped = False
        while not is_stopped and not _is_finished(loop, options):
            is_stopped = run_and_record(partial(run.run_epoch, len(epochs)), save_checkpoint=True)
        completed_count, cooldown_epochs = len(epochs), []
        kept_count = loop.best_epoch or completed_count
        if options.stopping_point is not None:
            cooldown_epochs = run.get_cooldown_epochs(kept_count)[: options.stopping_point.cooldown_count]
        elif not is_stopped and kept_count < completed_count:
            run.set_state(loop.best_state)
            cooldown_epochs = run.get_cooldown_epochs(kept_count)
        for cooldown_epoch in cooldown_epochs:
            if run_and_record(cooldown_epoch, save_checkpoint=False):
                break
    if loop.best_epoch:
        run.set_state(loop.best_state)
    history = History(epochs, loop.best_epoch or None)
    return history, StoppingPoint(kept_count, max(history.kept - completed_count, 0))


def _is_finished(loop: LoopState, options: TrainingOptions) -> bool:
    epochs = loop.epochs
    if options.tolerance is not None and len(epochs) > 1:
        previous, current = (epoch.train_rmse for epoch in epochs[-2:])
        if abs(previous - current) <= options.tolerance * previous:
            return True
    has_stalled = options.patience is not None and len(epochs) - loop.best_epoch >= options.patience
    return has_stalled or len(epochs) >= options.epochs


@contextmanager
def _open_progress_bar(epoch_count: int, completed_count: int, is_enabled: bool | None) -> Iterator[Callback]:
    if not (sys.stderr is not None and sys.stderr.isatty() if is_enabled is None else is_enabled):
        yield lambda epoch: None
        return

    def update_progress(epoch: Epoch) -> None:
        metrics = {"RMSE": epoch.train_rmse, "validation": epoch.validation_rmse, "NDCG": epoch.validation_ndcg}
        labels = (f"{name} {value:.4f}" for name, value in metrics.items() if value is not None)
        bar.set_postfix_str(", ".join(labels), refresh=False)
        bar.update()

    with tqdm(total=epoch_count, initial=completed_count, unit="epoch", leave=False) as bar:
        yield update_progress
