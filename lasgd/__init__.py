"""Fast, reproducible matrix factorization of sparse ratings on multicore machines."""

# threadpoolctl limits only the libraries that are already loaded, so this loads OpenMP.
import lasgd.runtime._machine

# The other imports are lazy so that `lasgd --help` does not load NumPy.
lazy import lasgd.mpi
lazy import lasgd.sgd.schedules
lazy import lasgd.sklearn  # noqa: F401
lazy from lasgd import datasets, layout
lazy from lasgd.als.trainer import ALS, ImplicitALS
lazy from lasgd.data.ratings import Ratings
lazy from lasgd.evaluation.ranking import RankingEvaluation
lazy from lasgd.evaluation.rating_errors import Evaluation
lazy from lasgd.io.read import read_ratings
lazy from lasgd.item_item.trainer import ItemItem
lazy from lasgd.layout import Layout, Plan
lazy from lasgd.models.history import Epoch, History
lazy from lasgd.models.model import Model, load, load_libmf
lazy from lasgd.recommender.trainer import Recommender
lazy from lasgd.sgd.trainer import SGD
lazy from lasgd.training.run import DivergenceError
lazy from lasgd.training.trainer import Trainer

__version__ = "0.1.0"
__all__ = [
    "ALS",
    "SGD",
    "DivergenceError",
    "Epoch",
    "Evaluation",
    "History",
    "ImplicitALS",
    "ItemItem",
    "Layout",
    "Model",
    "Plan",
    "RankingEvaluation",
    "Ratings",
    "Recommender",
    "Trainer",
    "datasets",
    "layout",
    "load",
    "load_libmf",
    "read_ratings",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
