"""Expresses the thesis's settings (Table 6.2) and methods (chapter 7) as options of `lasgd.SGD`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import lasgd
from harness.data import get_source_label, load_training_triples
from harness.timing import compute_mean_epoch_seconds
from lasgd import Layout
from lasgd.sgd.trainer import UNBLOCKED_LAYOUT

# The learning rate, regularization and number of epochs for each data set.
HYPERPARAMETERS = {
    "amazon_item_dedup": (0.003, 0.1, 30),
    "amazon_books": (0.003, 0.1, 40),
    "amazon_clothing": (0.003, 0.1, 40),
    "amazon_electronics": (0.003, 0.1, 30),
    "amazon_movies": (0.003, 0.1, 30),
    "lastfm": (0.001, 0.2, 40),
    "movielens_20m": (0.003, 0.01, 80),
    "movielens_latest": (0.003, 0.01, 80),
    "netflix": (0.003, 0.1, 60),
    "yahoo_music": (0.0001, 0.05, 60),
}
DEFAULT_DATA = ["amazon_electronics", "lastfm", "movielens_20m"]
THREAD_COUNTS = [1, 2, 4, 8, 16, 28, 56]

PARTITION_LAYOUTS: dict[str, Layout] = {
    "random": Layout(partition="random", sequence="shuffled", order="none"),
    "BP r+c": Layout(partition="independent", sequence="shuffled", order="none"),
    "BP r->c": Layout(partition="rows_first", sequence="shuffled", order="none"),
    "BP c->r": Layout(partition="columns_first", sequence="shuffled", order="none"),
}
LASGD_LAYOUT = replace(PARTITION_LAYOUTS["BP r->c"], order="lasgd")


def create_sequential_trainer(source: str, ratings: lasgd.Ratings) -> lasgd.SGD:
    """Return textbook SGD on a single block, with the settings of Table 6.2 for the twin `source`.

    Any other source gets the table's most common settings, with a lower learning rate if its ratings exceed 5.
    """
    default = (0.003 / max(1, float(abs(ratings.values).max()) / 5), 0.1, 40)
    learning_rate, regularization, epochs = HYPERPARAMETERS.get(source, default)
    return lasgd.SGD.textbook(
        learning_rate=learning_rate, regularization=regularization, epochs=epochs, layout=UNBLOCKED_LAYOUT
    )


def create_method_trainers(base_trainer: lasgd.SGD, threads: int) -> dict[str, lasgd.SGD]:
    """Return a trainer for each of the six curves of Figure 7.1. The grids are T x T, with the synchronous schedule."""
    base_trainer = replace(base_trainer, threads=threads)
    layouts = {name: PARTITION_LAYOUTS[name] for name in ("random", "BP r+c", "BP r->c")} | {"LASGD": LASGD_LAYOUT}
    return {
        "locks": replace(base_trainer, schedule="locks"),
        "Hogwild": replace(base_trainer, schedule="hogwild"),
        **{
            name: replace(base_trainer, schedule="sync", layout=replace(layout, grid=(threads, threads)))
            for name, layout in layouts.items()
        },
    }


def select_thread_counts(maximum: int) -> list[int]:
    """Return the thesis's thread counts below `maximum`, followed by `maximum`."""
    return [*(count for count in THREAD_COUNTS if count < maximum), maximum]


def load_training_sets(arguments: argparse.Namespace) -> Iterator[tuple[str, lasgd.Ratings, lasgd.SGD]]:
    """Yield each input's label, its training ratings, and its sequential trainer limited to three epochs for timing."""
    for source in arguments.data:
        ratings = lasgd.Ratings(*load_training_triples(source, arguments))
        trainer = replace(create_sequential_trainer(source, ratings), epochs=3, threads=arguments.threads)
        yield get_source_label(source), ratings, trainer


def measure_throughput(trainer: lasgd.SGD, plan: lasgd.Plan) -> float:
    """Fit with `plan`, and return the throughput in million updates per second."""
    return len(plan.ratings) / compute_mean_epoch_seconds(trainer.fit(plan.ratings, plan=plan, progress=False)) / 1e6
