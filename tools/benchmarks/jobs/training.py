"""Defines planning and training jobs.

A small input is timed as a complete fit with lasgd's default number of epochs, and a large input per epoch.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean

import lasgd
from benchmarks.jobs.job import Job, Workload, create_timer
from harness.timing import Measurement, measure_marginal_epoch_seconds
from peers import cmfrec, implicit, irspack
from peers.libmf import Libmf
from peers.matrices import convert_to_csr_matrix


def create_default_fit_jobs(workload: Workload) -> Iterator[Job]:
    """Compare the default fits of the two libraries. LIBMF defaults to 8 factors, and lasgd to 32."""
    if workload.is_small:
        measure_lasgd = create_timer(lambda: lasgd.SGD().fit(lasgd.Ratings(*workload.triples)))
        measure_libmf = partial(Libmf(workload.triples, workload.threads).measure_fit_seconds, None)
        yield Job("default SGD fit", measure_lasgd, {"LIBMF": measure_libmf})


def create_sgd_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    """Compare SGD with LIBMF and Cornac. A complete fit starts from arrays and ends with a model in all three."""
    train, trainer = workload.train_triples, lasgd.SGD(factors=factors)
    measure_libmf_fit = partial(workload.libmf.measure_fit_seconds, factors)
    peer_measurements: dict[str, Measurement]
    if workload.is_small:
        peer_measurements = {
            "LIBMF": measure_libmf_fit,
            "Cornac": create_timer(partial(workload.cornac.fit_model, factors, trainer.epochs)),
        }
        yield Job("SGD fit", create_timer(lambda: trainer.fit(lasgd.Ratings(*train))), peer_measurements)
    else:
        peer_measurements = {
            "LIBMF": partial(measure_marginal_epoch_seconds, measure_libmf_fit, 1, 3),
            "Cornac": partial(workload.cornac.measure_epoch_seconds, factors, 2),
        }
        yield Job("SGD epoch", _create_epoch_timer(replace(trainer, epochs=3), workload.train), peer_measurements)


def create_planning_jobs(workload: Workload) -> Iterator[Job]:
    """Compare `plan` with LIBMF's setup.

    LIBMF cannot run its setup without an epoch, so the time of one epoch is subtracted. It uses its minimum of 8
    factors, which minimizes its other work.
    """

    def measure_libmf_setup() -> float:
        measure_fit = partial(workload.libmf.measure_fit_seconds, 8)
        return measure_fit(1) - measure_marginal_epoch_seconds(measure_fit, 1, 2)

    yield Job("plan", create_timer(partial(lasgd.SGD().plan, workload.train)), {"LIBMF's setup": measure_libmf_setup})


def create_cg_als_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    yield _create_als_job(workload, "ALS with CG", lasgd.ALS(factors=factors, solver="cg"))


def create_exact_als_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    yield _create_als_job(workload, "ALS", lasgd.ALS(factors=factors))


def _create_als_job(workload: Workload, name: str, trainer: lasgd.ALS) -> Job:
    """Compare `trainer`, with its biases, learned penalties and training error, with cmfrec's plain ALS-WR."""
    coo_matrix, threads = convert_to_csr_matrix(workload.train).tocoo(), workload.threads
    cg_steps = trainer.cg_steps if trainer.solver == "cg" else None
    if not workload.is_small:
        measure_lasgd = _create_epoch_timer(replace(trainer, epochs=2), workload.train)
        measure_cmfrec = partial(cmfrec.measure_epoch_seconds, coo_matrix, threads, trainer.factors, cg_steps, 1)
        return Job(f"{name} epoch", measure_lasgd, {"cmfrec": measure_cmfrec})
    settings = {"k": trainer.factors, "niter": trainer.epochs, "use_cg": bool(cg_steps), **cmfrec.ALS_WR_SETTINGS}
    measure_cmfrec = partial(cmfrec.measure_fit_seconds, coo_matrix, threads, **settings)
    return Job(f"{name} fit", create_timer(partial(trainer.fit, workload.train)), {"cmfrec": measure_cmfrec})


def create_implicit_als_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    events, threads, trainer = workload.train_events, workload.threads, lasgd.ImplicitALS(factors=factors)
    matrix, epochs = convert_to_csr_matrix(events), trainer.epochs if workload.is_small else 1
    peer_measurements: dict[str, Measurement] = {
        "implicit": lambda: implicit.fit_model(matrix, threads, factors=factors, iterations=epochs)[1] * epochs,
        "irspack": lambda: irspack.measure_epoch_seconds(matrix, threads, factors, "CG", epochs) * epochs,
    }
    if workload.is_small:
        yield Job("ImplicitALS fit", create_timer(partial(trainer.fit, events)), peer_measurements)
    else:
        yield Job("ImplicitALS epoch", _create_epoch_timer(replace(trainer, epochs=2), events), peer_measurements)


def _create_epoch_timer(trainer: lasgd.Trainer, ratings: lasgd.Ratings) -> Measurement:
    """Return a measurement of the mean epoch time.

    It excludes the first epoch, which makes the first touch of memory. The peers do that in their setup.
    """
    return lambda: fmean(epoch.seconds for epoch in trainer.fit(ratings).history[1:])
