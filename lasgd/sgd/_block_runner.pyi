from types import CapsuleType

from lasgd.layout import Plan
from lasgd.sgd.factors import SGDMatrix
from lasgd.sgd.rules import UpdateRule
from lasgd.solve.objective import Objective

class BlockRunner:
    def __init__(
        self, kernel: CapsuleType, plan: Plan, rows: SGDMatrix, columns: SGDMatrix, rule: UpdateRule, threads: int
    ) -> None: ...
    def start_epoch(self, learning_rate: float, row_objective: Objective, column_objective: Objective) -> None: ...
    def sum_accumulators(self) -> list[float]: ...
