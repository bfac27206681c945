"""Times ALS and ImplicitALS against cmfrec, LensKit, implicit and irspack, interleaved and with equal thread counts.

lasgd's epochs include the computation of the training error, and the peers' epochs do not. For implicit feedback, each
rating counts as one event.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, get_args

import numpy as np

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import Triples, get_source_label, load_training_triples
from harness.report import Report, Row
from harness.timing import Measurement, compute_mean_epoch_seconds, measure_interleaved, measure_seconds
from lasgd.als.trainer import Solver
from lasgd.runtime.arrays import Float32Array
from peers import cmfrec, implicit, irspack
from peers.lenskit import LensKit
from peers.matrices import convert_to_csr_matrix

TITLE = "Seconds"
SCALING_TITLE = "Speedup of an epoch over one thread, with half of the ratings on one item"
# The settings for implicit feedback.
ALPHA, REGULARIZATION, IMPLICIT_EPOCHS = 10.0, 10.0, 5
_SCORE_CHUNK_SIZE = 1 << 16
_HEAVY_ITEM_DEGREE = 1_000_000

# The name of a job, and the measurement of each library.
type NamedJob = tuple[str, dict[str, Measurement]]


def create_epoch_measurement(trainer: lasgd.Trainer, ratings: lasgd.Ratings) -> Measurement:
    return lambda: compute_mean_epoch_seconds(trainer.fit(ratings))


def create_explicit_jobs(ratings: lasgd.Ratings, arguments: argparse.Namespace) -> Iterator[NamedJob]:
    coo_matrix, threads = convert_to_csr_matrix(ratings).tocoo(), arguments.threads
    lenskit = LensKit(ratings, threads) if find_spec("lenskit") else None
    for factors in arguments.factors:
        create_trainer = partial(lasgd.ALS.textbook, factors=factors, epochs=3)
        measure_cmfrec = partial(cmfrec.measure_epoch_seconds, coo_matrix, threads, factors)
        exact: dict[str, Measurement] = {
            "lasgd": create_epoch_measurement(create_trainer(), ratings),
            "cmfrec, exact": partial(measure_cmfrec, cg_steps=None, epochs=1),
        }
        if lenskit is not None:
            exact["LensKit"] = partial(lenskit.measure_epoch_seconds, factors, epochs=1)
        cmfrec_cg: dict[str, Measurement] = {"cmfrec, 3 CG steps": partial(measure_cmfrec, cg_steps=3, epochs=2)}
        lasgd_cg = {"lasgd": create_epoch_measurement(create_trainer(solver="cg"), ratings)}
        yield f"exact epoch, {factors} factors", exact | cmfrec_cg
        yield f"3 CG steps, {factors} factors", lasgd_cg | cmfrec_cg
    default_fits: dict[str, Measurement] = {
        "lasgd": partial(measure_seconds, lambda: lasgd.ALS().fit(ratings)),
        "cmfrec": partial(cmfrec.measure_fit_seconds, coo_matrix, threads),
    }
    yield "complete default fit", default_fits


def create_implicit_jobs(events: lasgd.Ratings, arguments: argparse.Namespace) -> Iterator[NamedJob]:
    matrix, factors = convert_to_csr_matrix(events), arguments.implicit_factors
    measure_irspack = partial(irspack.measure_epoch_seconds, matrix, arguments.threads, factors, epochs=2)
    create_trainer = partial(
        lasgd.ImplicitALS, factors=factors, alpha=ALPHA, regularization=REGULARIZATION, epochs=IMPLICIT_EPOCHS
    )
    conjugate_gradient: dict[str, Measurement] = {
        "lasgd": create_epoch_measurement(create_trainer(), events),
        "implicit": lambda: fit_implicit_peer(matrix, arguments, IMPLICIT_EPOCHS)[1],
        "irspack": partial(measure_irspack, solver="CG"),
    }
    yield f"implicit feedback, CG epoch, {factors} factors", conjugate_gradient
    exact: dict[str, Measurement] = {
        "lasgd": create_epoch_measurement(create_trainer(solver="cholesky"), events),
        "irspack": partial(measure_irspack, solver="CHOLESKY"),
    }
    yield f"implicit feedback, exact epoch, {factors} factors", exact


def measure_heavy_item_scaling(triples: Triples, arguments: argparse.Namespace) -> Iterator[Row]:
    """Compare thread counts on a sample of `triples`, plus as many ratings of one new item, each by another user."""
    users, items, values = (array[:_HEAVY_ITEM_DEGREE] for array in triples)
    users, items = np.append(users, np.arange(len(users))), np.append(items, np.full(len(items), items.max() + 1))
    ratings, events = lasgd.Ratings(users, items, np.tile(values, 2)), lasgd.Ratings(users, items)
    for trainer_class, data in ((lasgd.ALS, ratings), (lasgd.ImplicitALS, events)):
        for solver in get_args(Solver):
            measurements = {
                threads: create_epoch_measurement(trainer_class(solver=solver, epochs=3, threads=threads), data)
                for threads in (1, arguments.threads)
            }
            seconds = measure_interleaved(measurements, arguments.repetitions)
            labels = {"trainer": trainer_class.__name__, "solver": solver}
            yield labels | {"one thread's seconds": seconds[1], "speedup": seconds[1] / seconds[arguments.threads]}


def fit_implicit_peer(matrix: Any, arguments: argparse.Namespace, epochs: int) -> tuple[Any, float]:
    # implicit's alpha is the total confidence of an event, which is 1 + alpha in lasgd.
    settings = {"factors": arguments.implicit_factors, "alpha": 1 + ALPHA, "regularization": REGULARIZATION}
    return implicit.fit_model(matrix, arguments.threads, iterations=epochs, **settings)


def compute_implicit_objective(matrix: Any, user_factors: Float32Array, item_factors: Float32Array) -> float:
    """Return the objective of Hu, Koren and Volinsky, divided by the number of events in `matrix`."""
    rows, columns = matrix.nonzero()
    chunks = [slice(start, start + _SCORE_CHUNK_SIZE) for start in range(0, len(rows), _SCORE_CHUNK_SIZE)]
    scores = np.concatenate(
        [np.einsum("ij,ij->i", user_factors[rows[chunk]], item_factors[columns[chunk]]) for chunk in chunks]
    ).astype(float)
    user_gram, item_gram = (factors.T.astype(float) @ factors for factors in (user_factors, item_factors))
    # The Gram matrices give the loss with every pair unobserved, and the correction accounts for the observed pairs.
    correction = ((1 + ALPHA) * (1 - scores) ** 2 - scores**2).sum()
    penalty = REGULARIZATION * np.trace(user_gram + item_gram)
    return float(correction + (user_gram * item_gram).sum() + penalty) / len(rows)


def compare_objectives(events: lasgd.Ratings, arguments: argparse.Namespace) -> Iterator[Row]:
    matrix, factors = convert_to_csr_matrix(events), arguments.implicit_factors
    for epochs in (2, IMPLICIT_EPOCHS, 15):
        trainer = lasgd.ImplicitALS(factors=factors, alpha=ALPHA, regularization=REGULARIZATION, epochs=epochs)
        models = {"lasgd": trainer.fit(events), "implicit": fit_implicit_peer(matrix, arguments, epochs)[0]}
        yield {"epochs": epochs} | {
            name: compute_implicit_objective(matrix, model.user_factors, model.item_factors)
            for name, model in models.items()
        }


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m"])
    parser.add_argument("--factors", type=int, nargs="+", default=[32, 100], help="factors for explicit ratings")
    parser.add_argument("--implicit-factors", type=int, default=64, help="factors for implicit feedback")
    parser.add_argument("--only", choices=["explicit", "implicit", "heavy"], help="run one group of jobs only")
    arguments = parse_arguments(parser)
    report, timing_rows, objective_rows, scaling_rows = Report(arguments), [], [], []
    for source in arguments.data:
        train, labels, jobs = load_training_triples(source, arguments), {"data": get_source_label(source)}, []
        if arguments.only in (None, "explicit"):
            jobs += list(create_explicit_jobs(lasgd.Ratings(*train), arguments))
        if arguments.only in (None, "heavy"):
            scaling_rows += [labels | row for row in measure_heavy_item_scaling(train, arguments)]
        if arguments.only in (None, "implicit"):
            events = lasgd.Ratings(*train[:2])
            jobs += list(create_implicit_jobs(events, arguments))
            objective_rows += [labels | row for row in compare_objectives(events, arguments)]
        for job_name, measurements in jobs:
            seconds = measure_interleaved(measurements, arguments.repetitions)
            lasgd_seconds = seconds.pop("lasgd")
            timing_rows += [
                labels
                | {"job": job_name, "peer": peer_name, "lasgd seconds": lasgd_seconds, "peer seconds": peer_seconds}
                | {"speedup": peer_seconds / lasgd_seconds}
                for peer_name, peer_seconds in seconds.items()
            ]
    if timing_rows:
        report.add_table(TITLE, timing_rows)
    if objective_rows:
        report.add_table("Objective per event, for implicit feedback", objective_rows)
    if scaling_rows:
        report.add_table(SCALING_TITLE, scaling_rows)
    if timing_rows:
        report.plot_bars(TITLE, ["job", "peer"], ["speedup"])
    else:
        report.plot_bars(SCALING_TITLE, ["trainer", "solver"], ["speedup"])
