"""Converts factors from their training layout to a dense matrix in id order, in place."""

import math

import numpy as np

from lasgd.layout import _restore
from lasgd.runtime.arrays import Float32Array, Int32Array
from lasgd.runtime.threads import choose_thread_count


def restore_id_order(
    slot_factors: Float32Array, id_slots: Int32Array, factor_count: int, scale: float, thread_count: int
) -> Float32Array | None:
    """Returns the factors in id order, multiplied by `scale`, in the memory of `slot_factors`.

    `id_slots` is the slot of each id. Returns None if a factor is NaN, or so large that a dot product could overflow.
    """
    id_count, limit = len(id_slots), math.sqrt(float(np.finfo(np.float32).max) / (2 * factor_count))
    thread_count = choose_thread_count(slot_factors.size // 16, thread_count)
    is_padding = np.ones(len(slot_factors), np.bool_)
    is_padding[id_slots] = False
    _restore.permute_rows(
        slot_factors, np.concatenate((id_slots, np.flatnonzero(is_padding)), dtype=np.int32), thread_count
    )
    if not _restore.compact_rows(slot_factors, id_count, factor_count, scale, limit, thread_count):
        return None
    return slot_factors.reshape(-1)[: id_count * factor_count].reshape(id_count, factor_count)
