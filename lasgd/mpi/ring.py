"""An SGD run in which each rank keeps its row parts, and the column parts circulate on a ring of the ranks.

With the grid padded to a square of side n, row part i runs the ring steps i to i + n - 1, where ring step t uses
the column part at position t % n of the epoch's column order. So a column part moves down through the row parts,
and from each rank to the previous one. A rank runs its steps in ascending batches, while it receives the next batch.
"""

from typing import Any, override

import numpy as np

from lasgd.data.axes import ITEM_AXIS
from lasgd.models.scorer import Scorer
from lasgd.mpi.communicator import Requests
from lasgd.mpi.failures import mark_collective
from lasgd.mpi.redistribute import Distribution
from lasgd.runtime.arrays import Array, Int32Array
from lasgd.sgd import _stratified
from lasgd.sgd._block_runner import BlockRunner
from lasgd.sgd.run import SGDRun
from lasgd.training.run import DivergenceError, State

# More batches reduce the idle time at the ends of an epoch; fewer keep a row part in cache for longer.
_BATCHES_PER_RANK = 4


class RingRun(SGDRun):
    """Its state and its scorer cover this rank's users and all items."""

    def __init__(self, distribution: Distribution, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._communicator, (row_parts, column_parts) = distribution.shard.communicator, self._plan.grid
        self._side = max(row_parts, column_parts)
        self._part_boundaries = np.append(distribution.part_boundaries[:-1], self._side)
        rank_count = self._communicator.size
        # A batch can wait for one batch on each other rank, and that chain must not form a cycle.
        max_batch_size = column_parts // (2 * rank_count)
        batch_size = max(column_parts // (_BATCHES_PER_RANK * rank_count), 2 * self.data.threads)
        self._batch_size = max(min(batch_size, max_batch_size), 1)

    @override
    def get_state(self) -> State:
        self._broadcast_column_parts()
        return super().get_state()

    @override
    def export_scorers(self) -> tuple[Scorer, ...]:
        self._broadcast_column_parts()
        with self._communicator.propagate_errors():
            return super().export_scorers()

    @override
    def create_divergence_error(self, epoch: str = "its last epoch") -> DivergenceError:
        # Divergence is detected from sums that every rank has.
        return mark_collective(super().create_divergence_error(epoch))

    @override
    def _initialize(self) -> None:
        super()._initialize()
        # The rank with the current factors of each column part; None while every rank has all of them.
        self._column_ranks: Array | None = None

    @override
    def _run_blocks(self, runner: BlockRunner, column_order: Int32Array) -> None:
        positions = np.arange(len(column_order))
        first_ranks, last_ranks = np.empty((2, len(column_order)), np.int64)
        first_ranks[column_order] = self._find_ranks(positions)
        last_ranks[column_order] = self._find_ranks((positions + 1) % self._side)
        if self._column_ranks is not None:
            self._transfer_column_parts(self._column_ranks, first_ranks)
        self._run_ring(runner, column_order)
        self._column_ranks = last_ranks

    def _run_ring(self, runner: BlockRunner, column_order: Int32Array) -> None:
        communicator, side, batch_size = self._communicator, self._side, self._batch_size
        rank, is_distributed = communicator.rank, communicator.size > 1
        first_row, end_row = self._part_boundaries[rank : rank + 2].tolist()
        steps = [step for step in range(first_row, end_row - 1 + side) if step % side < len(column_order)]
        steps_to_receive = [step for step in reversed(steps) if step >= end_row and is_distributed]
        receives: dict[int, Requests] = {}
        sends: dict[int, Requests] = {}
        for start in range(0, len(steps), batch_size):
            batch, lookahead = steps[start : start + batch_size], steps[start : start + 2 * batch_size][-1]
            # A part is received into the buffer that it was sent from, so that send must complete first.
            while steps_to_receive and steps_to_receive[-1] <= lookahead and steps_to_receive[-1] - side < batch[0]:
                step = steps_to_receive.pop()
                communicator.wait_all(sends.pop(step - side, []))
                receives[step] = communicator.start_receive(self._get_buffers(column_order[step % side]), rank + 1)
            communicator.wait_all([request for step in batch for request in receives.pop(step, [])])
            threads = min(self.data.threads, len(batch))
            _stratified.run_ring_steps(runner, column_order, first_row, end_row, np.array(batch, np.int32), threads)
            for step in batch:
                if step < first_row + side - 1 and is_distributed:
                    sends[step] = communicator.start_send(self._get_buffers(column_order[step % side]), rank - 1)
        communicator.wait_all([request for requests in sends.values() for request in requests])

    def _broadcast_column_parts(self) -> None:
        if (sources := self._column_ranks) is not None:
            for distance in range(1, self._communicator.size):
                self._transfer_column_parts(sources, (sources + distance) % self._communicator.size)
        self._column_ranks = None

    def _transfer_column_parts(self, sources: Array, targets: Array) -> None:
        communicator, requests = self._communicator, []
        for part, (source, target) in enumerate(zip(sources.tolist(), targets.tolist(), strict=True)):
            if source == communicator.rank != target:
                requests += communicator.start_send(self._get_buffers(part), target)
            elif target == communicator.rank != source:
                requests += communicator.start_receive(self._get_buffers(part), source)
        communicator.wait_all(requests)

    def _find_ranks(self, row_parts: Array) -> Array:
        return np.searchsorted(self._part_boundaries, row_parts, "right") - 1

    def _get_buffers(self, column_part: int) -> list[Array]:
        slots, items = slice(*self._plan._columns.slot_offsets[column_part : column_part + 2]), self.matrices[ITEM_AXIS]
        return [items.factors[slots], items.states[slots]]
