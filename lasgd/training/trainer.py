"""The base class of all trainers, and the one pipeline from ratings to a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple

from lasgd.data.axes import AXES, AXIS_NAMES
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import compute_statistics, describe_missing_overlap
from lasgd.models.contents import ModelContents
from lasgd.models.history import History
from lasgd.models.model import Model
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.seen import SeenItems
from lasgd.runtime import options
from lasgd.runtime.files import FilePath, check_writable
from lasgd.runtime.kernels import get_instruction_set
from lasgd.runtime.messages import Option, OptionError, warn_caller
from lasgd.runtime.threads import limit_default_threads, resolve_thread_count
from lasgd.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from lasgd.training.loop import Callback, StoppingPoint, TrainingOptions, run_training
from lasgd.training.run import TrainingData, TrainingRun
from lasgd.training.validation import Validator


class FitArguments(NamedTuple):
    """The arguments of `fit` that the training loop handles."""

    validation: Ratings | None
    checkpoint: FilePath | None
    progress: bool | None
    callback: Callback | None
    stopping_point: StoppingPoint | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Trainer(ABC):
    """The abstract base class of all trainers. A trainer is an immutable set of options, and can be pickled.

    Parameters
    ----------
    epochs : int, default 20
        The maximum number of passes over the ratings.
    patience : int or None, default None
        Stop after this many epochs without a better validation metric, and keep the best epoch.
    seed : int, default 0
        The seed of all random choices.
    threads : int or None, default None
        The number of threads, which does not change the result. None uses every available core.

    Attributes
    ----------
    method : str
        The trainer's name in ``lasgd fit --method`` and in a model file.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    method: ClassVar[str]
    _feedback: ClassVar[Feedback] = Feedback.EXPLICIT
    _requires_seen_items: ClassVar[bool] = False  # as its scorers do

    epochs: int = 20
    patience: int | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        validated = {
            "epochs": options.check_integer("epochs", self.epochs, 1),
            "seed": options.check_integer("seed", self.seed, 0),
        }
        if self.patience is not None:
            validated["patience"] = options.check_integer("patience", self.patience, 1)
        if self.threads is not None:
            validated["threads"] = resolve_thread_count(self.threads)
        options.set_frozen_fields(self, validated)

    def __repr__(self) -> str:
        return options.format_options(self)

    def fit(
        self,
        ratings: Ratings,
        *,
        validation: Ratings | None = None,
        start: Model | None = None,
        checkpoint: FilePath | None = None,
        progress: bool | None = None,
        callback: Callback | None = None,
    ) -> Model:
        """Train a model.

        Parameters
        ----------
        ratings : Ratings
            The training data.
        validation : Ratings or None, default None
            Held-out data that is evaluated after each epoch. `patience` requires it.
        start : Model or None, default None
            A model of the same kind and with the same `factors` to continue from.
        checkpoint : str, os.PathLike or None, default None
            A file that is written after each epoch. The same call resumes from it, with a bitwise identical result.
        progress : bool or None, default None
            Whether to show a progress bar. None shows it if standard error is a terminal.
        callback : callable or None, default None
            Called with each `Epoch`. Returning True stops the fit.

        Returns
        -------
        Model
            The trained model.

        Raises
        ------
        ValueError
            If the values do not suit the trainer, the model would not fit in memory, `patience` is set without
            `validation`, or `start` or `checkpoint` does not match this fit.
        DivergenceError
            If the factors grow without bound.
        TypeError
            If an argument has the wrong type.
        OSError
            If `checkpoint` cannot be written.

        Warns
        -----
        UserWarning
            If there are at least 10 ratings, but no two users share an item or no user has two items.
        """
        return self._fit(self._create_run, ratings, start, FitArguments(validation, checkpoint, progress, callback))

    @abstractmethod
    def _create_run(self, data: TrainingData) -> TrainingRun:
        """Initializes the algorithm, from `data.start` if that is given."""

    def _check_ratings(self, ratings: Ratings) -> None:
        self._feedback.check_training_data("ratings", ratings)

    def _check_data(self, data: TrainingData) -> None:
        """Raises `ValueError` for data that this trainer cannot learn from. A subclass adds its limits."""
        self._feedback.check_value_range(data.statistics.minimum, data.statistics.maximum, data.shard.entry_count)
        if data.shard.is_root and (description := describe_missing_overlap(data.shard)):
            warn_caller(
                t"{description}, so the model cannot learn what users have in common; check the columns that "
                t"{Option('user')} and {Option('item')} select"
            )

    def _get_tolerance(self) -> float | None:
        """The relative change of the training RMSE at or below which the fit stops."""
        return None

    def _fit(
        self,
        create_run: Callable[[TrainingData], TrainingRun],
        ratings: Ratings,
        start: Model | None,
        arguments: FitArguments,
    ) -> Model:
        self._check_ratings(ratings)
        if start is not None:
            options.check_type("start", start, Model)
        self._check_arguments(arguments)
        shard, threads = RatingsShard(ratings), resolve_thread_count(self.threads)
        start_contents = None if start is None else start._contents
        data = TrainingData(shard, compute_statistics(shard, threads), start_contents, threads)
        self._check_data(data)
        with limit_default_threads(threads):
            return Model(self._train(create_run(data), data, arguments))

    def _refit(
        self,
        ratings: Ratings,
        record: dict[str, Any],
        start: Model | None,
        checkpoint: FilePath | None,
        progress: bool | None,
    ) -> Model:
        """Repeats the fit that `record` describes on other ratings, without validation.

        After early stopping it stops at the same point. `epochs` stays unchanged, as the step sizes depend on it.
        """
        stopping_point = None if self.patience is None else StoppingPoint(*record["stopping_point"])
        trainer, arguments = (
            replace(self, patience=None),
            FitArguments(None, checkpoint, progress, None, stopping_point),
        )
        return trainer._fit(trainer._create_run, ratings, start, arguments)

    def _check_arguments(self, arguments: FitArguments) -> None:
        if arguments.validation is not None:
            self._feedback.check_test_data("validation", arguments.validation)
        elif self.patience is not None:
            raise OptionError(t"{Option('patience')} requires held-out ratings; pass them as {Option('validation')}")
        if arguments.callback is not None and not callable(arguments.callback):
            raise TypeError(f"callback must be a function of one Epoch, got a {type(arguments.callback).__name__}")
        if arguments.checkpoint is not None:
            check_writable(arguments.checkpoint, CHECKPOINT_FILE)

    def _train(
        self,
        run: TrainingRun,
        data: TrainingData,
        arguments: FitArguments,
        checkpoint_type: type[Checkpoint] = Checkpoint,
    ) -> ModelContents:
        """Runs the loop and exports the model of this process's users."""
        users, items = (Vocabulary(AXIS_NAMES[axis], data.ratings._id_maps[axis], data.degrees[axis]) for axis in AXES)
        seen = SeenItems.from_pattern(data.ratings._pattern)
        value_range = data.statistics.minimum, data.statistics.maximum
        untrained = ModelContents(users, items, seen, (), value_range, History(), {})
        validator = checkpoint = None
        if arguments.validation is not None:
            validator = Validator(arguments.validation, untrained, self._feedback, data.threads)
        if arguments.checkpoint is not None:
            record = self._create_record(run, History(), arguments.stopping_point)
            checkpoint = checkpoint_type(arguments.checkpoint, record, data, arguments.validation)
        stopping_rules = self.epochs, self.patience, self._get_tolerance()
        loop_arguments = arguments.progress, arguments.callback, arguments.stopping_point
        history, stopping_point = run_training(
            run, TrainingOptions(*stopping_rules, validator, checkpoint, *loop_arguments)
        )
        record = self._create_record(run, history, stopping_point if self.patience else arguments.stopping_point)
        if (layout := data.ratings._metadata.layout) is not None:
            record["columns"] = layout.to_record()
        return replace(untrained, scorers=run.export_scorers(), history=history, trainer_record=record)

    def _create_record(
        self, run: TrainingRun, history: History, stopping_point: StoppingPoint | None
    ) -> dict[str, Any]:
        """The description of the fit that a model file and a checkpoint store."""
        record = {"method": self.method, **asdict(self), "kernel": get_instruction_set(), **run.describe(history)}
        return record if stopping_point is None else record | {"stopping_point": list(stopping_point)}
