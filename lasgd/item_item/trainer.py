"""The `ItemItem` trainer, and what it shares with every trainer of a neighbor graph."""

from dataclasses import dataclass
from typing import get_args, override

from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings, check_ratings
from lasgd.item_item.run import ItemItemRun
from lasgd.models.lists.strengths import ValueScale, ValueType
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.regression import RegressionOptions
from lasgd.runtime import options
from lasgd.runtime.messages import Option, OptionError
from lasgd.training.run import TrainingData
from lasgd.training.trainer import Trainer

_DEFAULTS = RegressionOptions()


@dataclass(frozen=True, kw_only=True, repr=False)
class ListTrainer(Trainer):
    """Takes events, counts or ratings."""

    _feedback = Feedback.IMPLICIT
    _requires_seen_items = True

    neighbors: int = _DEFAULTS.neighbors
    values: ValueType = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        options.check_choice("values", self.values, get_args(ValueType))
        options.set_frozen_fields(self, {"neighbors": RegressionOptions(self.neighbors).validate().neighbors})

    @override
    def _check_ratings(self, ratings: Ratings) -> None:
        # `ValueScale` checks the values, once it knows their type.
        check_ratings("ratings", ratings)


@dataclass(frozen=True, kw_only=True, repr=False)
class ItemItem(ListTrainer):
    """Sparse item-item regression: each item is predicted from the items that most often occur with it.

    The model has no factors. The same data and options give bitwise identical results on any number of threads.

    Parameters
    ----------
    neighbors : int, default 100
        The maximum number of items that each item is regressed on, from 1 to 2,048.
    regularization : float, default 30.0
        The L2 penalty on each weight.
    degree_regularization : float, default 1.0
        The further penalty on a neighbor's weight for each of its events.
    values : {"auto", "ratings", "counts"}, default "auto"
        What the values are. A low rating is weak evidence of interest, and a count of 0 is none.
    epochs : int, default 1
        It can only be 1, because one pass solves every regression exactly.
    patience : int or None, default None
        Accepted as by every trainer; it has no effect on one epoch.
    seed : int, default 0
        Accepted as by every trainer; nothing is random.
    threads : int or None, default None
        The number of threads. None uses every available core.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    method = "item-item"

    epochs: int = 1
    regularization: float = _DEFAULTS.regularization
    degree_regularization: float = _DEFAULTS.degree_regularization

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epochs != 1:
            raise OptionError(t"{Option('epochs', bare=True)} must be 1, since one pass is exact, got {self.epochs}")
        options.set_frozen_fields(self, self._regression_options.validate()._asdict())

    @property
    def _regression_options(self) -> RegressionOptions:
        return RegressionOptions(self.neighbors, self.regularization, self.degree_regularization)

    @override
    def _create_run(self, data: TrainingData) -> ItemItemRun:
        if data.start is not None:
            raise OptionError(t"ItemItem solves exactly, so it cannot continue from {Option('start')}; omit it")
        value_scale = ValueScale.from_ratings(data.ratings, self.values)
        histories = Histories(data.ratings._pattern, value_scale.compute_strengths(data.ratings))
        return ItemItemRun(histories, value_scale, self._regression_options, data.threads)
