"""Compares the test RMSE of the default SGD and ALS on five public rating sets with the best of the tuned peers.

The test set is `np.random.default_rng(0).random(n) < 0.2` over each file's rows in order. docs/benchmarks.md lists
the files that the directory must contain, and their sources. A second table shows the effect of fold-in and
of a warm start on the RMSE of the first set.
"""

from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

import lasgd
from benchmarks.public_data import add_directory_argument, draw_test_mask, read_columns
from harness.arguments import create_parser, parse_arguments
from harness.report import Report, Row
from lasgd.runtime.arrays import BoolArray

TITLE = "Test RMSE"
TRAINER_CLASSES = (lasgd.SGD, lasgd.ALS)
# The minimum test RMSE of LIBMF, cmfrec, Surprise and a bias-only model.
# The regularization of LIBMF and cmfrec was tuned on the test set itself.
BEST_PEER_RMSE = {
    "ml-1m": 0.8508,
    "ml-100k": 0.9099,
    "ml-latest-small": 0.8607,
    "movietweetings-100k": 1.5449,
    "amazon-digital-music": 0.9032,
}


def load_split(directory: Path, name: str) -> tuple[lasgd.Ratings, lasgd.Ratings]:
    """Return the training and test ratings of the data set `name`, split by a random mask over the file's rows."""
    columns = read_columns(directory, name)
    is_test = draw_test_mask(len(columns[0]))
    train, test = (lasgd.Ratings(*(column[mask] for column in columns)) for mask in (~is_test, is_test))
    return train, test


def select_ratings(ratings: lasgd.Ratings, mask: BoolArray) -> lasgd.Ratings:
    return lasgd.Ratings(*(column[mask] for column in ratings.triples()))


def evaluate_model_updates(trainer: lasgd.Trainer, train: lasgd.Ratings, test: lasgd.Ratings) -> Row:
    """Return the test RMSE with and without fold-in, and with and without a warm start.

    Fold-in is evaluated on every tenth user, who is either trained with the others or folded in afterward.
    """
    users, items, _ = train.triples()
    new_user_ids = train.user_ids[::10]
    is_new_user = np.isin(users, new_user_ids)
    partial_model = trainer.fit(select_ratings(train, ~is_new_user))
    new_user_train = select_ratings(train, is_new_user & np.isin(items, partial_model.item_ids))
    new_user_test = select_ratings(test, np.isin(test.triples()[0], new_user_ids))
    full_model = trainer.fit(train)
    trained_rmse = full_model.evaluate(new_user_test).rmse
    folded_in_rmse = partial_model.with_users(new_user_train).evaluate(new_user_test).rmse
    return {
        "trainer": repr(trainer),
        "new users, trained": trained_rmse,
        "new users, folded in": folded_in_rmse,
        "increase, %": 100 * (folded_in_rmse / trained_rmse - 1),
        "all users": full_model.evaluate(test).rmse,
        "all users, after warm start": trainer.fit(train, start=full_model).evaluate(test).rmse,
    }


def main() -> None:
    parser = create_parser(__doc__)
    add_directory_argument(parser)
    arguments = parse_arguments(parser)
    report, rows = Report(arguments), []
    for trainer_class, (name, peer_rmse) in product(TRAINER_CLASSES, BEST_PEER_RMSE.items()):
        train, test = load_split(arguments.directory, name)
        errors = [trainer_class(seed=seed).fit(train).evaluate(test).rmse for seed in range(arguments.repetitions)]
        rows.append(
            {
                "trainer": trainer_class.__name__,
                "data": name,
                "best tuned peer": peer_rmse,
                "lasgd": errors[0],
                "reduction, %": 100 * (1 - errors[0] / peer_rmse),
                f"mean of {len(errors)} seeds": fmean(errors),
                "worst seed": max(errors),
            }
        )
    report.add_table(TITLE, rows)
    train, test = load_split(arguments.directory, "ml-1m")
    update_rows = [evaluate_model_updates(trainer_class(), train, test) for trainer_class in TRAINER_CLASSES]
    report.add_table("Test RMSE on ml-1m after fold-in and after a warm start", update_rows)
    report.plot_bars(TITLE, ["trainer", "data"], ["best tuned peer", "lasgd"])
