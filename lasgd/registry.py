"""The trainers by method name, for the command line and the scikit-learn adapter. Importing it loads none of them."""

from collections.abc import Callable

lazy from lasgd.als.trainer import ALS, ImplicitALS
lazy from lasgd.item_item.trainer import ItemItem
lazy from lasgd.recommender.trainer import Recommender
lazy from lasgd.sgd.trainer import SGD
lazy from lasgd.training.trainer import Trainer

TRAINERS: dict[str, Callable[[], type[Trainer]]] = {
    "sgd": lambda: SGD,
    "als": lambda: ALS,
    "implicit": lambda: ImplicitALS,
    "item-item": lambda: ItemItem,
    "recommender": lambda: Recommender,
}
