"""The options and limits that all factor trainers share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, override

from lasgd.layout.grid import MAX_FACTORS
from lasgd.runtime import options
from lasgd.runtime.limits import check_memory
from lasgd.training.run import TrainingData
from lasgd.training.trainer import Trainer

_MAX_ABSOLUTE_VALUE = 1e30


@dataclass(frozen=True, kw_only=True, repr=False)
class FactorTrainer(Trainer):
    _max_factors: ClassVar[int] = MAX_FACTORS

    factors: int = 32
    regularization: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validated: dict[str, float] = {"factors": options.check_integer("factors", self.factors, 1, self._max_factors)}
        if self.regularization is not None:
            validated["regularization"] = options.check_positive("regularization", self.regularization, or_zero=True)
        options.set_frozen_fields(self, validated)

    @abstractmethod
    def _compute_row_stride(self) -> int:
        """The number of floats that one id's factors occupy during training."""

    @override
    def _check_data(self, data: TrainingData) -> None:
        super()._check_data(data)
        self._check_memory(data)
        if max(-data.statistics.minimum, data.statistics.maximum) > _MAX_ABSOLUTE_VALUE:
            raise ValueError(f"ratings beyond {_MAX_ABSOLUTE_VALUE:g} overflow float32 in training; rescale them")

    def _check_memory(self, data: TrainingData) -> None:
        id_count = sum(data.ratings.shape)
        description = f"{self.factors:,} factors for {id_count:,} ids"
        check_memory(id_count * self._compute_row_stride() * 4, description, "use fewer factors")
