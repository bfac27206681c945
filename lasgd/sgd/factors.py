"""The factor matrix of SGD, laid out as a plan specifies."""

from typing import TYPE_CHECKING

import numpy as np

from lasgd.layout.factor_matrix import FactorMatrix
from lasgd.layout.grid import compute_row_stride
from lasgd.layout.memory import allocate_untouched
from lasgd.layout.placement import Placement
from lasgd.runtime.arrays import Int32Array, Int64Array
from lasgd.runtime.kernels import KernelModule
from lasgd.runtime.numa import FirstTouchPlan

if TYPE_CHECKING:
    from lasgd.sgd import _initialization
else:
    _initialization = KernelModule("lasgd.sgd._initialization")

_ROW_STATE = np.dtype([("bias", np.float32), ("step_offset", np.uint32)])


class SGDMatrix(FactorMatrix):
    """Each slot also has a state: its bias, and its offset in the step table, which has a row per distinct degree."""

    def __init__(
        self, placement: Placement, degrees: Int32Array, factor_count: int, bias_weight: float, has_locks: bool
    ) -> None:
        slot_count = len(placement.slot_ids)
        self.states = allocate_untouched(slot_count, _ROW_STATE)
        biases = self.states["bias"] if bias_weight else None
        stride = compute_row_stride(factor_count)
        super().__init__(placement.slots, slot_count, factor_count, stride, biases, bias_weight)
        self._placement, self._degrees = placement, degrees
        is_present = np.zeros(degrees.max() + 1, np.bool_)
        is_present[degrees] = True
        self.distinct_degrees = np.flatnonzero(is_present[1:]) + 1
        self.locks = allocate_untouched(slot_count, np.int32) if has_locks else None

    def randomize(
        self, value_range: tuple[float, float], key: int, rating_offsets: Int64Array, touch: FirstTouchPlan
    ) -> None:
        """Draws each nonempty row from `key` and its entry in `rating_offsets`. This first touches the memory."""
        step_indices = np.zeros(self._degrees.max() + 1, np.int32)
        step_indices[self.distinct_degrees] = np.arange(len(self.distinct_degrees))
        arrays = self.factors, self.states, self._placement, self._degrees, step_indices, rating_offsets
        _initialization.initialize_rows(*arrays, self.factor_count, *value_range, key, touch.workers, touch.threads)
