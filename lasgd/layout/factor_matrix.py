"""The storage of one side's factors and biases during training, shared by every factor trainer."""

import math

import numpy as np

from lasgd.layout.memory import allocate_untouched
from lasgd.layout.restore import restore_id_order
from lasgd.runtime.arrays import Array, Float32Array, Int32Array


class FactorMatrix:
    """The id with index `i` has its factors in `factors[slots[i], :factor_count]`, padded with zeros to `stride`.

    The memory of `factors` is untouched, so each page lands on the NUMA node of the thread that initializes it.
    A slot's bias is `biases[slot] * bias_weight`, plus any of its `bias_offsets`, which training leaves unchanged.
    `biases` is None for a model without biases.
    """

    def __init__(
        self,
        slots: Int32Array,
        slot_count: int,
        factor_count: int,
        stride: int,
        biases: Float32Array | None,
        bias_weight: float = 1.0,
    ) -> None:
        self.slots, self.factor_count, self.biases, self.bias_weight = slots, factor_count, biases, bias_weight
        self.factors: Float32Array = allocate_untouched(slot_count * stride, np.float32).reshape(slot_count, stride)
        self.bias_offsets: Float32Array | None = None

    def set_bias_offsets(self, offsets: Array) -> None:
        """`offsets` is in id order."""
        self.bias_offsets = np.zeros(len(self.factors), np.float32)
        with np.errstate(over="ignore"):
            self.bias_offsets[self.slots] = offsets

    def get_state(self) -> dict[str, Float32Array]:
        """Copies of the stored arrays in id order, which does not depend on the layout."""
        state = {"factors": self.factors[self.slots, : self.factor_count]}
        return state if self.biases is None else state | {"biases": self.biases[self.slots]}

    def set_state(self, factors: Float32Array, biases: Float32Array | None) -> None:
        self.factors[self.slots, : self.factor_count] = factors
        if self.biases is not None:
            self.biases[self.slots] = biases

    def get_factors(self, indices: Int32Array) -> Float32Array:
        """A copy of the factors of the ids at `indices`, without padding."""
        return self.factors[self.slots[indices], : self.factor_count]

    def set_rows(self, indices: Int32Array, factors: Float32Array, biases: Float32Array) -> None:
        slots = self.slots[indices]
        self.factors[slots, : self.factor_count] = factors
        if self.biases is not None:
            offsets = 0 if self.bias_offsets is None else self.bias_offsets[slots]
            self.biases[slots] = (biases - offsets) / np.float32(self.bias_weight)

    def compute_slot_biases(self, scale: float = 1.0) -> Float32Array:
        """The bias of each slot times `scale`, or zeros for a model without biases."""
        if self.biases is None:
            return np.zeros(len(self.factors), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            biases = self.biases * np.float32(scale * self.bias_weight)
            return biases if self.bias_offsets is None else biases + self.bias_offsets * np.float32(scale)

    def copy_rows(self, scale: float) -> tuple[Float32Array, Float32Array]:
        """Factors and biases in id order, scaled so that predictions are multiplied by `scale`."""
        factors = self.factors[self.slots, : self.factor_count]
        factors *= np.float32(math.sqrt(scale))
        return factors, self.compute_slot_biases(scale)[self.slots]

    def release_rows(self, scale: float, threads: int) -> tuple[Float32Array, Float32Array] | None:
        """As `copy_rows`, or None if a value is not finite. The result takes over this matrix's memory."""
        factors = restore_id_order(self.factors, self.slots, self.factor_count, math.sqrt(scale), threads)
        biases = self.compute_slot_biases(scale)[self.slots]
        return (factors, biases) if factors is not None and np.isfinite(biases).all() else None
