"""The errors of predicted ratings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evaluation:
    """The errors of a model's predictions on test ratings, as `Model.evaluate` returns them.

    Attributes
    ----------
    rmse : float
        The root mean squared error.
    mae : float
        The mean absolute error.
    unknown_share : float
        The fraction of the test ratings whose user or item the model does not know.
    """

    rmse: float
    mae: float
    unknown_share: float


def summarize_errors(squared_sum: float, absolute_sum: float, unknown_count: float, rating_count: int) -> Evaluation:
    return Evaluation((squared_sum / rating_count) ** 0.5, absolute_sum / rating_count, unknown_count / rating_count)
