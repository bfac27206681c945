"""The ALS trainers."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args, override

import numpy as np

from lasgd.als.implicit_defaults import choose_loss, choose_objective, count_nonempty_ids
from lasgd.als.priors import FixedPriors, Priors
from lasgd.als.run import ALSRun
from lasgd.als.sweeps import Sweeps
from lasgd.als.variational import VariationalPriors, compute_initial_variance
from lasgd.data.axes import ITEM_AXIS
from lasgd.data.feedback import Feedback
from lasgd.layout.grid import round_up_to_cache_line
from lasgd.models.factors.predictor import Calibration
from lasgd.runtime import options
from lasgd.runtime.arrays import Float32Array
from lasgd.runtime.seeds import derive_stream_key
from lasgd.solve.objective import Objective
from lasgd.solve.scaler import TargetScaler
from lasgd.training.factor_trainer import FactorTrainer
from lasgd.training.run import TrainingData
from lasgd.training.standardization import TargetUnits, compute_standardization, create_objectives
from lasgd.training.structure import estimate_signal_fraction

Solver = Literal["cholesky", "cg"]
RuleName = Literal["default", "textbook"]
Scaling = Literal["log", "linear"]

_TEXTBOOK_REGULARIZATION = 0.05
_SMALL_INITIAL_BOUND = 0.1
_MAX_CG_STEPS = 1 << 20


@dataclass(frozen=True, kw_only=True, repr=False)
class _AlternatingTrainer(FactorTrainer):
    # Each half-epoch uses several matrices of size factors x factors.
    _max_factors = 4096

    solver: Solver = "cholesky"
    cg_steps: int = 3
    tolerance: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        options.check_choice("solver", self.solver, get_args(Solver))
        validated: dict[str, float] = {"cg_steps": options.check_integer("cg_steps", self.cg_steps, 1, _MAX_CG_STEPS)}
        if self.tolerance is not None:
            validated["tolerance"] = options.check_positive("tolerance", self.tolerance, or_zero=True)
        options.set_frozen_fields(self, validated)

    @override
    def _get_tolerance(self) -> float | None:
        return self.tolerance

    @override
    def _compute_row_stride(self) -> int:
        return round_up_to_cache_line(self.factors)

    def _create_sweeps(
        self, data: TrainingData, entries: Float32Array, initial_bound: float, *, has_biases: bool = False
    ) -> Sweeps:
        """Draws the item factors within `initial_bound` of zero. The user factors are solved first."""
        cg_steps = self.cg_steps if self.solver == "cg" else None
        sweeps = Sweeps(
            data.ratings._pattern, entries, self.factors, has_biases=has_biases, cg_steps=cg_steps, threads=data.threads
        )
        sweeps.matrices[ITEM_AXIS].randomize(initial_bound, derive_stream_key(self.seed, "item factors"))
        return sweeps


@dataclass(frozen=True, kw_only=True, repr=False)
class ALS(_AlternatingTrainer):
    """Matrix factorization of ratings by alternating least squares, with biases and learned penalties.

    The same ratings, options and `seed` give bitwise identical results on any number of threads.

    Parameters
    ----------
    factors : int, default 32
        The length of each user's and item's vector, from 1 to 4,096.
    epochs : int, default 15
        The maximum number of passes, each of which solves all users and then all items.
    regularization : float or None, default None
        A row of ``n`` ratings has the L2 penalty ``regularization * (n + 200)``. None learns the penalties from the
        ratings by variational Bayes.
    solver : {"cholesky", "cg"}, default "cholesky"
        Exact solves, or conjugate gradients, which are faster for many factors.
    cg_steps : int, default 3
        The steps of conjugate gradients per row and epoch.
    tolerance : float or None, default None
        Stop once an epoch changes the training RMSE by at most this fraction.
    patience : int or None, default None
        Stop after this many epochs without a lower validation RMSE, and keep the best epoch.
    seed : int, default 0
        The seed of the initial factors.
    threads : int or None, default None
        The number of threads. None uses every available core.
    rule : {"default", "textbook"}, default "default"
        The model. Use `ALS.textbook` for the second, which also sets its defaults.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    method = "als"

    epochs: int = 15
    rule: RuleName = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        options.check_choice("rule", self.rule, get_args(RuleName))

    @classmethod
    def textbook(cls, **settings: Any) -> Self:
        """Create a trainer for ALS-WR as in Deng et al.: raw ratings, no biases and a penalty per rating.

        Parameters
        ----------
        **settings
            Any option of `ALS`. The defaults become ``factors=100``, ``epochs=30`` and ``regularization=0.05``.

        Returns
        -------
        ALS
            The trainer.

        Raises
        ------
        ValueError, TypeError
            If an option is invalid.
        """
        defaults: dict[str, Any] = {"factors": 100, "epochs": 30, "regularization": _TEXTBOOK_REGULARIZATION}
        return cls(rule="textbook", **(defaults | settings))

    @override
    def _create_run(self, data: TrainingData) -> ALSRun:
        if self.rule == "textbook":
            return self._create_textbook_run(data)
        standardization = compute_standardization(data)
        targets = standardization.units.scaler.compute_targets(standardization.residuals)
        initial_bound = math.sqrt(3 * compute_initial_variance(self.factors))
        sweeps = self._create_sweeps(data, targets, initial_bound, has_biases=True)
        del targets  # The sweeps hold copies.
        priors: Priors
        if self.regularization is None:
            priors = VariationalPriors(sweeps, standardization, estimate_signal_fraction(data, standardization))
        else:
            priors = FixedPriors(sweeps, create_objectives(self.regularization, standardization.bias_penalties))
        return ALSRun(data, priors, standardization.units, len(data.ratings))

    def _create_textbook_run(self, data: TrainingData) -> ALSRun:
        sweeps = self._create_sweeps(data, data.ratings.values, _SMALL_INITIAL_BOUND)
        sweeps.matrices[ITEM_AXIS].nonempty_rows[:, 0] = sweeps.compute_row_means(ITEM_AXIS)
        objective = Objective(_TEXTBOOK_REGULARIZATION if self.regularization is None else self.regularization, 0.0)
        priors = FixedPriors(sweeps, (objective, objective), balances_scales=False)
        return ALSRun(data, priors, TargetUnits.from_raw_ratings(data.statistics), len(data.ratings))


@dataclass(frozen=True, kw_only=True, repr=False)
class ImplicitALS(_AlternatingTrainer):
    """The confidence-weighted model of Hu, Koren and Volinsky, for implicit feedback such as plays and purchases.

    The same events, options and `seed` give bitwise identical results on any number of threads.

    Parameters
    ----------
    factors : int, default 64
        The length of each user's and item's vector, from 1 to 4,096.
    epochs : int, default 10
        The maximum number of passes, each of which solves all users and then all items.
    regularization : float or None, default None
        The L2 penalty on each row. None derives it from the shape of the data.
    alpha : float or None, default None
        The weight of an event. None derives it from the data, with less weight for users and items with many events.
    scaling : {"log", "linear"}, default "log"
        A pair's confidence is ``1 + alpha * log2(1 + value / median value)``, or ``1 + alpha * value``.
    solver : {"cg", "cholesky"}, default "cg"
        Conjugate gradients, or exact solves.
    cg_steps : int, default 2
        The steps of conjugate gradients per row and epoch.
    tolerance : float or None, default None
        Stop once an epoch changes the training RMSE by at most this fraction.
    patience : int or None, default None
        Stop after this many epochs without a higher validation NDCG, and keep the best epoch.
    seed : int, default 0
        The seed of the initial factors.
    threads : int or None, default None
        The number of threads. None uses every available core.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    method = "implicit"
    _feedback = Feedback.IMPLICIT

    factors: int = 64
    epochs: int = 10
    solver: Solver = "cg"
    cg_steps: int = 2
    alpha: float | None = None
    scaling: Scaling = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        options.check_choice("scaling", self.scaling, get_args(Scaling))
        if self.alpha is not None:
            options.set_frozen_fields(self, {"alpha": options.check_positive("alpha", self.alpha)})

    @override
    def _create_run(self, data: TrainingData) -> ALSRun:
        ratings = data.ratings
        loss, weights = choose_loss(ratings, self.alpha, self.scaling == "log")
        weight_sum = float(weights.sum(dtype=np.float64))
        objective = choose_objective(ratings, loss, weight_sum / len(ratings), self.factors, self.regularization)
        sweeps = self._create_sweeps(data, weights, _SMALL_INITIAL_BOUND / math.sqrt(self.factors))
        del weights  # The sweeps hold copies.
        total_weight = math.prod(count_nonempty_ids(ratings)) + weight_sum
        units = TargetUnits(TargetScaler(), Calibration())
        return ALSRun(data, FixedPriors(sweeps, (objective, objective)), units, total_weight)
