"""Measures the peak resident memory of a default fit, in a new process for each input.

The first figure is the peak from building `Ratings` to the end of the fit, excluding the input arrays and the model's
factors and biases. The second is the peak during the fit and `save`, excluding the ratings and the plan, divided by
the size of the factors.
"""

import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import Triples, get_source_label, load_triples
from harness.memory import read_peak_resident_bytes, reset_peak_resident_bytes
from harness.report import Report, Row

TITLE = "Peak memory"
OVERHEAD_COLUMN = "bytes per rating, excluding input and model"
FACTOR_RATIO_COLUMN = "multiple of factor size, excluding ratings and plan"


def measure_in_new_process(measure: Callable[[Triples], Row], triples: Triples) -> Row:
    """Return `measure(triples)` from a new process. A file passes `triples`, because unpickling would copy them."""
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
    ):
        np.savez(path := Path(directory, "triples.npz"), *triples)
        return executor.submit(_load_and_measure, measure, path).result()


def _load_and_measure(measure: Callable[[Triples], Row], path: Path) -> Row:
    with np.load(path) as archive:
        rows, columns, values = archive.values()
    return measure((rows, columns, values))


def measure_peak_memory(triples: Triples, factors: int) -> Row:
    """Fit `triples`, and return the two figures."""
    trainer = lasgd.SGD(factors=factors, epochs=2)
    baseline_bytes = reset_peak_resident_bytes()
    ratings = lasgd.Ratings(*triples)
    model = trainer.fit(ratings)
    factor_bytes = model.user_factors.nbytes + model.item_factors.nbytes
    bias_bytes = model.user_biases.nbytes + model.item_biases.nbytes
    overhead_bytes = read_peak_resident_bytes() - baseline_bytes - factor_bytes - bias_bytes

    del model
    plan = trainer.layout.plan(ratings, factors=factors)
    baseline_bytes = reset_peak_resident_bytes()
    with tempfile.TemporaryDirectory() as directory:
        trainer.fit(ratings, plan=plan).save(Path(directory, "model.npz"))
    return {
        "ratings": len(ratings),
        "factors": factors,
        OVERHEAD_COLUMN: overhead_bytes / len(ratings),
        FACTOR_RATIO_COLUMN: (read_peak_resident_bytes() - baseline_bytes) / factor_bytes,
    }


def main() -> None:
    parser = create_parser(__doc__, ["netflix", "amazon_books"])
    parser.add_argument("--factors", type=int, default=100)
    arguments = parse_arguments(parser)
    report, rows = Report(arguments), []
    for source in arguments.data:
        measure = partial(measure_peak_memory, factors=arguments.factors)
        row = measure_in_new_process(measure, load_triples(source, arguments))
        rows.append({"data": get_source_label(source)} | row)
    report.add_table(TITLE, rows)
    report.plot_bars(TITLE, ["data"], [OVERHEAD_COLUMN, FACTOR_RATIO_COLUMN])
