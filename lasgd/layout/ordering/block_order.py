"""Orders the updates within each block. Every order here is a topological order of the update graph."""

from typing import NamedTuple

import numpy as np

from lasgd.layout.blocks import Blocks
from lasgd.layout.ordering import _lasgd, _permute
from lasgd.layout.placement import PlacementBuilder
from lasgd.runtime.messages import Option, OptionError

# The number of independent updates that the processor can overlap. Wider rounds only reduce cache locality.
_ROUND_WIDTH = 10
# Fewer updates of longer rows are in flight at once, and fewer such rows fit in the L1 cache.
_WIDE_FACTOR_COUNT, _WIDE_ROUND_WIDTH = 64, 6
_MAX_BLOCK_SIZE = 10**9


class ScoreModel(NamedTuple):
    """The memory model that LASGD optimizes for, and the weights of its three score terms."""

    capacity: int  # the number of rows of factors that the cache holds
    row_bytes: int
    dram_row_bytes: int
    weights: tuple[int, int, int]


def interleave_updates(
    blocks: Blocks, rows: PlacementBuilder, columns: PlacementBuilder, factor_count: int, thread_count: int
) -> None:
    """Separates the updates that depend on each other, so that the processor can overlap consecutive ones."""
    round_width = _WIDE_ROUND_WIDTH if factor_count > _WIDE_FACTOR_COUNT else _ROUND_WIDTH
    _permute.interleave_blocks(
        blocks.entries, blocks.offsets, rows.parts.max_size, columns.parts.max_size, round_width, thread_count
    )


def order_for_locality(
    blocks: Blocks, rows: PlacementBuilder, columns: PlacementBuilder, model: ScoreModel, thread_count: int
) -> None:
    """Applies the LASGD order (Gülcan, Algorithm 7), and assigns a label to each visited id that has none."""
    block_size = int(np.diff(blocks.offsets).max())
    if block_size > _MAX_BLOCK_SIZE:
        raise OptionError(
            t"{Option('order', 'lasgd')} supports blocks of up to {_MAX_BLOCK_SIZE:,} ratings, got {block_size:,}; "
            t"set a finer {Option('grid')}"
        )
    _lasgd.order_blocks(blocks.entries, blocks.offsets, rows, columns, model, thread_count)
