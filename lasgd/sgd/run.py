"""The `TrainingRun` of SGD."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, override

import numpy as np

from lasgd.data.axes import USER_AXIS
from lasgd.layout import Plan
from lasgd.models.history import History
from lasgd.runtime.arrays import Int32Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.messages import Option
from lasgd.runtime.numa import plan_first_touch
from lasgd.runtime.seeds import derive_stream_key, draw_permutation
from lasgd.sgd._block_runner import BlockRunner
from lasgd.sgd.factors import SGDMatrix
from lasgd.sgd.rules import DefaultRule, UpdateRule
from lasgd.sgd.schedules import Schedule, compute_worker_count, run_schedule
from lasgd.solve.objective import Objective
from lasgd.training.factor_run import FactorRun
from lasgd.training.run import DivergenceError, EpochResult, State, TrainingData
from lasgd.training.warm_start import WarmStart

if TYPE_CHECKING:
    from lasgd.sgd import _update
else:
    _update = KernelModule("lasgd.sgd._update")

# A training RMSE of this many times the largest possible error of the first update means divergence.
_DIVERGENCE_FACTOR = 100
# After an early stop the step size is scaled by each of these in turn, which removes noise from the factors.
_COOLDOWN_STEP_SCALES = (0.5, 0.2, 0.05)


class SGDRun(FactorRun[SGDMatrix]):
    """After diverging, it restarts at half the learning rate, up to `max_restarts` times."""

    def __init__(
        self,
        data: TrainingData,
        plan: Plan,
        rule: UpdateRule,
        start: WarmStart | None,
        schedule: Schedule,
        seed: int,
        max_restarts: int,
    ) -> None:
        super().__init__(data, rule.units)
        if rule.units.bias_offsets is not None:
            plan = plan._subtract_offsets(rule.units.bias_offsets)
        self._plan, self._rule, self._schedule, self._seed = plan, rule, schedule, seed
        self._remaining_restarts = max_restarts
        self._worker_count = compute_worker_count(schedule, plan.grid, data.threads)
        self._train_rmse = rule.initial_rmse
        self._initial_rows = self.compute_initial_rows(start, plan.factors)
        self._initialize()

    @override
    def get_objective(self, axis: int) -> Objective:
        return self._rule.create_objectives(self._train_rmse)[axis]

    @override
    def run_epoch(self, epoch_index: int, step_scale: float = 1.0) -> EpochResult:
        plan, rule, shard = self._plan, self._rule, self.data.shard
        runner, objectives = self._runner, rule.create_objectives(self._train_rmse)
        runner.start_epoch(rule.compute_learning_rate(epoch_index, step_scale), *objectives)
        if rule.shuffles_column_parts:
            column_order = draw_permutation(plan.grid[1], derive_stream_key(self._seed, f"epoch {epoch_index}"))
        else:
            column_order = np.arange(plan.grid[1], dtype=np.int32)
        self._run_blocks(runner, column_order)

        shard_sums = shard.all_gather(runner.sum_accumulators())
        squared_error, lock_waits, wait_seconds = map(sum, zip(*shard_sums, strict=True))
        rmse, scale = math.sqrt(squared_error / shard.entry_count), self.scaler.scale
        if not rmse < _DIVERGENCE_FACTOR * (rule.max_target + plan.factors):
            raise self.create_divergence_error(f"epoch {epoch_index + 1}")
        self._train_rmse = rmse
        if self._schedule == "locks":
            return EpochResult(rmse * scale, int(lock_waits), wait_seconds)
        return EpochResult(rmse * scale)

    @override
    def get_state(self) -> State:
        # A restart changes the learning rate, and the error sets the next epoch's penalty.
        scalars = {"learning_rate": self._rule.learning_rate, "train_rmse": self._train_rmse}
        return super().get_state() | {name: np.array([value]) for name, value in scalars.items()}

    @override
    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._rule = replace(self._rule, learning_rate=float(state["learning_rate"][0]))
        self._train_rmse = float(state["train_rmse"][0])

    @override
    def get_cooldown_epochs(self, completed_count: int) -> list[Callable[[], EpochResult]]:
        return [partial(self.run_epoch, completed_count, step_scale) for step_scale in _COOLDOWN_STEP_SCALES]

    @override
    def try_restart(self) -> bool:
        if not self._remaining_restarts:
            return False
        self._remaining_restarts -= 1
        self._rule = replace(self._rule, learning_rate=self._rule.learning_rate / 2)
        self._train_rmse = self._rule.initial_rmse
        self._initialize()
        return True

    @override
    def describe(self, history: History) -> dict[str, Any]:
        record: dict[str, Any] = {"layout": asdict(self._plan.layout)}
        if history and isinstance(self._rule, DefaultRule):
            record["share_done"] = self._rule.compute_completed_fraction(history.kept)
        return record

    @override
    def create_divergence_error(self, epoch: str = "its last epoch") -> DivergenceError:
        return DivergenceError(
            t"the fit diverged in {epoch}; set {Option('learning_rate', bare=True)} below "
            t"{self._rule.learning_rate:g}, or use lasgd.SGD() without one, which chooses its own"
        )

    def _initialize(self) -> None:
        plan, rule, shard = self._plan, self._rule, self.data.shard
        users, items = self.matrices = [
            SGDMatrix(placement, degrees, plan.factors, rule.bias_weight, has_locks=self._schedule == "locks")
            for placement, degrees in zip((plan._rows, plan._columns), self.data.degrees, strict=True)
        ]
        # Both sides have the same loss. This also frees the matrices of a diverged fit before the new ones are touched.
        kernel = _update.get_kernel(self.get_objective(USER_AXIS).loss.name)
        self._runner = BlockRunner(kernel, plan, users, items, rule, self._worker_count)
        # P is placed on the NUMA nodes of its ratings. Every node uses Q, so it is spread over them.
        row_touch = plan_first_touch(plan.grid[0], self._worker_count, plan._blocks.row_nodes)
        column_touch = plan_first_touch(plan.grid[1], self._worker_count)
        user_key, item_key = (derive_stream_key(self._seed, name) for name in ("user factors", "item factors"))
        users.randomize(rule.initial_range, user_key, shard.select_local_rows(shard.offsets[0]), row_touch)
        items.randomize(rule.initial_range, item_key, shard.offsets[1], column_touch)
        self.set_initial_rows(self._initial_rows)

    def _run_blocks(self, runner: BlockRunner, column_order: Int32Array) -> None:
        run_schedule(self._schedule, runner, column_order, self._worker_count)
