"""The interface between the training loop and a trainer's algorithm."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from lasgd.data.ratings import Ratings
from lasgd.data.shard import RatingsShard
from lasgd.data.statistics import ValueStatistics
from lasgd.models.contents import ModelContents
from lasgd.models.history import History
from lasgd.models.scorer import Scorer
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.runtime.messages import OptionError

type State = dict[str, Array]


class DivergenceError(OptionError):
    """The `ValueError` that `fit` raises when the factors grow without bound or overflow float32.

    Parameters
    ----------
    message : str or string.templatelib.Template
        The cause, and the option to change.
    """


class TrainingData(NamedTuple):
    """The validated inputs of a run."""

    shard: RatingsShard
    statistics: ValueStatistics
    start: ModelContents | None
    threads: int

    @property
    def ratings(self) -> Ratings:
        return self.shard.ratings

    @property
    def degrees(self) -> tuple[Int32Array, Int32Array]:
        """The degrees of this process's users, and of all items over all processes."""
        return self.ratings._pattern.row_degrees, self.shard.degrees[1]


class EpochResult(NamedTuple):
    """The fields of `Epoch` that a run measures."""

    train_rmse: float
    lock_waits: int | None = None
    spin_seconds: float | None = None


class TrainingRun(Protocol):
    """The mutable state of one fit. A subclass must define the four abstract methods."""

    @abstractmethod
    def run_epoch(self, epoch_index: int) -> EpochResult:
        """`epoch_index` counts from 0."""

    @abstractmethod
    def get_state(self) -> State:
        """A copy of everything that changes between epochs, for checkpoints and early stopping."""

    @abstractmethod
    def set_state(self, state: State) -> None:
        """Restores a result of `get_state`."""

    @abstractmethod
    def get_scorer(self) -> Scorer:
        """A scorer for validation. It may be a view that is valid only until the next epoch."""

    def export_scorers(self) -> tuple[Scorer, ...]:
        """The scorers of the model. The run is not used afterwards, so they can take over its memory."""
        return (self.get_scorer(),)

    def get_cooldown_epochs(self, completed_count: int) -> list[Callable[[], EpochResult]]:
        """Extra epochs to run from the best state, reached after `completed_count` epochs, on an early stop."""
        return []

    def try_restart(self) -> bool:
        """After a `DivergenceError`, returns True if the run has reset itself with safer settings."""
        return False

    def describe(self, history: History) -> dict[str, Any]:
        """Additions to the record of the trainer's options. `history` is empty before the first epoch."""
        return {}
