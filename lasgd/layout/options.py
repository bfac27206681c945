"""Defines and validates the options of a layout."""

from dataclasses import dataclass
from typing import Literal, get_args

from lasgd.layout.grid import MAX_PARTS, compute_row_stride
from lasgd.layout.ordering.block_order import ScoreModel
from lasgd.layout.partition import PartitionMethod
from lasgd.runtime import options

BaseSequence = Literal["by_row", "shuffled"]
Order = Literal["auto", "lasgd", "none"]


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """The fields of `Layout`, which documents them."""

    grid: tuple[int, int] | None = None
    partition: PartitionMethod = "auto"
    sequence: BaseSequence = "by_row"
    order: Order = "auto"
    contiguous: bool = True
    interleave: bool = True
    cache_bytes: int = 1 << 20
    dram_row_bytes: int = 2048
    score_weights: tuple[int, int, int] = (4, 1, 2)

    def __post_init__(self) -> None:
        validated: dict[str, object] = {
            "cache_bytes": options.check_integer("cache_bytes", self.cache_bytes, 1, 1 << 50),
            "dram_row_bytes": options.check_integer("dram_row_bytes", self.dram_row_bytes, 1, 1 << 20),
            "score_weights": options.check_integers("score_weights", self.score_weights, 3, 0, 10**6),
        }
        if self.grid is not None:
            validated["grid"] = options.check_integers("grid", self.grid, 2, 1, MAX_PARTS)
        options.set_frozen_fields(self, validated)
        options.check_choice("partition", self.partition, get_args(PartitionMethod))
        options.check_choice("sequence", self.sequence, get_args(BaseSequence))
        options.check_choice("order", self.order, get_args(Order))
        options.check_type("contiguous", self.contiguous, bool)
        options.check_type("interleave", self.interleave, bool)

    def __repr__(self) -> str:
        return options.format_options(self)

    def _create_score_model(self, factor_count: int) -> ScoreModel:
        row_bytes = 4 * compute_row_stride(factor_count)
        return ScoreModel(max(1, self.cache_bytes // row_bytes), row_bytes, self.dram_row_bytes, self.score_weights)
