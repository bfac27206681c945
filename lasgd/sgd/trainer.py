"""The SGD trainer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, Literal, Self, get_args, override

import numpy as np

from lasgd.data.ratings import Ratings
from lasgd.layout import Layout, Plan
from lasgd.layout.grid import compute_row_stride
from lasgd.models.model import Model
from lasgd.runtime import options
from lasgd.runtime.files import FilePath
from lasgd.runtime.threads import choose_thread_count
from lasgd.sgd.rules import DefaultRule, TextbookRule, UpdateRule
from lasgd.sgd.run import SGDRun
from lasgd.sgd.schedules import UNBLOCKED_SCHEDULES, Schedule
from lasgd.training.factor_trainer import FactorTrainer
from lasgd.training.loop import Callback
from lasgd.training.run import TrainingData
from lasgd.training.standardization import TargetUnits, compute_standardization
from lasgd.training.trainer import FitArguments
from lasgd.training.warm_start import WarmStart, create_warm_start

RuleName = Literal["default", "textbook"]

_DEFAULT_LAYOUTS = {"default": Layout(), "textbook": Layout(sequence="shuffled")}
# One block of shuffled ratings, with the factors in id order.
UNBLOCKED_LAYOUT = Layout(grid=(1, 1), sequence="shuffled", order="none", contiguous=False)
_TEXTBOOK_LEARNING_RATE, _TEXTBOOK_REGULARIZATION = 0.003, 0.01
# The automatic learning rate can be too high for nearly noiseless ratings.
_MAX_RESTARTS = 8


@dataclass(frozen=True, kw_only=True, repr=False)
class SGD(FactorTrainer):
    """Matrix factorization of ratings by stochastic gradient descent on a grid of blocks.

    The defaults need no tuning: ratings are standardized, and each user's and item's step size and penalty depend on
    its number of ratings. The same ratings, options and `seed` give bitwise identical results on any number of threads.

    Parameters
    ----------
    factors : int, default 32
        The length of each user's and item's vector, from 1 to 16,384.
    epochs : int, default 20
        The number of passes over the ratings. The step size is scaled to it.
    regularization : float or None, default None
        A row of ``n`` ratings has the L2 penalty ``regularization * (n + 200)``. None sets it in each epoch from the
        noise in the ratings, to at most 0.03.
    learning_rate : float or None, default None
        The first epoch's step size, for standardized ratings. None means ``min(0.4, 4.5 / epochs)``, which is halved
        if the fit diverges.
    patience : int or None, default None
        Stop after this many epochs without a lower validation RMSE, and keep the best epoch.
    seed : int, default 0
        The seed of the initial factors and of the order of the updates.
    threads : int or None, default None
        The number of threads. None uses every available core.
    layout : Layout, default Layout()
        The grid, the partition and the order of the updates.
    schedule : {"async", "sync", "free", "dynamic", "hogwild", "locks"}, default "async"
        How blocks are assigned to threads. Only the first two are reproducible.
    rule : {"default", "textbook"}, default "default"
        The update rule. Use `SGD.textbook` for the second, which also sets its defaults.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    method = "sgd"

    learning_rate: float | None = None
    layout: Layout = _DEFAULT_LAYOUTS["default"]
    schedule: Schedule = "async"
    rule: RuleName = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learning_rate is not None:
            learning_rate = options.check_positive("learning_rate", self.learning_rate)
            options.set_frozen_fields(self, {"learning_rate": learning_rate})
        options.check_type("layout", self.layout, Layout)
        options.check_choice("schedule", self.schedule, get_args(Schedule))
        options.check_choice("rule", self.rule, get_args(RuleName))

    @classmethod
    def textbook(cls, **settings: Any) -> Self:
        """Create a trainer with the rule of Gülcan's thesis: raw ratings, no biases and a constant step size.

        Parameters
        ----------
        **settings
            Any option of `SGD`. The defaults become ``factors=16``, ``learning_rate=0.003``,
            ``regularization=0.01`` per rating and ``layout=Layout(sequence="shuffled")``.

        Returns
        -------
        SGD
            The trainer.

        Raises
        ------
        ValueError, TypeError
            If an option is invalid.
        """
        defaults: dict[str, Any] = {
            "factors": 16,
            "learning_rate": _TEXTBOOK_LEARNING_RATE,
            "regularization": _TEXTBOOK_REGULARIZATION,
            "layout": _DEFAULT_LAYOUTS["textbook"],
        }
        return cls(rule="textbook", **(defaults | settings))

    def plan(self, ratings: Ratings) -> Plan:
        """Build the plan that `fit` would build, so that several fits can share it.

        Parameters
        ----------
        ratings : Ratings
            The training data.

        Returns
        -------
        Plan
            The ratings in the order of their updates, for ``fit(ratings, plan=plan)``.

        Raises
        ------
        TypeError
            If `ratings` is not a `Ratings`.
        """
        return self._resolve_layout().plan(ratings, factors=self.factors, seed=self.seed, threads=self.threads)

    @override
    def fit(
        self,
        ratings: Ratings,
        *,
        validation: Ratings | None = None,
        plan: Plan | None = None,
        start: Model | None = None,
        checkpoint: FilePath | None = None,
        progress: bool | None = None,
        callback: Callback | None = None,
    ) -> Model:
        """Train a model.

        Parameters
        ----------
        ratings : Ratings
            The training data, with values.
        validation : Ratings or None, default None
            Held-out ratings whose RMSE is measured after each epoch. `patience` requires them.
        plan : Plan or None, default None
            A plan of the same ratings, from `SGD.plan` or `Layout.plan`. None builds one.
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
            If `ratings` has no values, the model would not fit in memory, `patience` is set without `validation`, or
            `plan`, `start` or `checkpoint` does not match this fit.
        DivergenceError
            If the factors grow without bound.
        TypeError
            If an argument has the wrong type.
        OSError
            If `checkpoint` cannot be written.
        """
        arguments = FitArguments(validation, checkpoint, progress, callback)
        return self._fit(partial(self._create_run, plan=plan), ratings, start, arguments)

    @override
    def _create_run(self, data: TrainingData, plan: Plan | None = None) -> SGDRun:
        data = data._replace(threads=self.threads or choose_thread_count(len(data.ratings)))
        if plan is None:
            plan = self.plan(data.ratings)
        else:
            self._check_plan(plan, data.ratings)
        return self._create_planned_run(data, plan, SGDRun)

    def _create_planned_run[Run: SGDRun](self, data: TrainingData, plan: Plan, create_run: Callable[..., Run]) -> Run:
        max_restarts = _MAX_RESTARTS if self.learning_rate is None and self.rule == "default" else 0
        return create_run(data, plan, *self._create_rule(data), self.schedule, self.seed, max_restarts)

    @override
    def _compute_row_stride(self) -> int:
        return compute_row_stride(self.factors)

    def _create_rule(self, data: TrainingData) -> tuple[UpdateRule, WarmStart | None]:
        """Also returns the warm start in the units of the rule."""
        if self.rule == "textbook":
            regularization = _TEXTBOOK_REGULARIZATION if self.regularization is None else self.regularization
            units = TargetUnits.from_raw_ratings(data.statistics)
            learning_rate = self.learning_rate or _TEXTBOOK_LEARNING_RATE
            return TextbookRule(learning_rate, units, regularization), create_warm_start(data, units)
        standardization = compute_standardization(data)
        start = create_warm_start(data, standardization.units)
        rule = DefaultRule.from_data(data, standardization, start, self.learning_rate, self.regularization, self.epochs)
        return rule, start

    def _resolve_layout(self) -> Layout:
        """Hogwild and locks need no grid, and by default they store their data as the thesis does."""
        if self.schedule not in UNBLOCKED_SCHEDULES or self.layout.grid is not None:
            return self.layout
        return UNBLOCKED_LAYOUT if self.layout == _DEFAULT_LAYOUTS[self.rule] else replace(self.layout, grid=(1, 1))

    def _check_plan(self, plan: Plan, ratings: Ratings) -> None:
        options.check_type("plan", plan, Plan, "; build one with lasgd.Layout().plan(ratings, factors=...)")
        if plan.ratings is not ratings and not _are_equal(plan.ratings, ratings):
            raise ValueError("the plan was built for other ratings; build one for these")
        if plan.factors != self.factors:
            raise ValueError(f"the plan was built for {plan.factors} factors; build one with factors={self.factors}")
        if plan.seed not in (None, self.seed):
            raise ValueError(f"the plan was built with seed {plan.seed}; build one with seed={self.seed}")
        if self.layout != _DEFAULT_LAYOUTS[self.rule] and plan.layout not in (self.layout, self._resolve_layout()):
            raise ValueError("the plan was built by another layout than the trainer's; use trainer.plan(ratings)")


def _are_equal(first: Ratings, second: Ratings) -> bool:
    get_arrays = attrgetter("values", "_pattern.columns", "_pattern.row_offsets", "user_ids", "item_ids")
    return all(map(np.array_equal, get_arrays(first), get_arrays(second), strict=True))
