"""Plots test RMSE against time for lasgd's SGD and LIBMF. Each point is a complete fit from shuffled arrays."""

from functools import partial

import lasgd
from benchmarks.sgd import fit_from_arrays
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_triples, split_triples
from harness.report import Report, Row
from harness.timing import measure_interleaved, measure_seconds
from peers.libmf import Libmf

TITLE = "Complete fits"
EPOCH_COUNTS = (1, 2, 3, 5, 8, 12, 20, 40)


def plot_curves(report: Report, rows: list[Row], title: str) -> None:
    with report.open_figure(1) as (axes,):
        for name in ("lasgd", "LIBMF"):
            seconds, errors = ([row[f"{name} {quantity}"] for row in rows] for quantity in ("seconds", "RMSE"))
            axes.plot(seconds, errors, "o-", label=name)
        x_label = f"seconds for a fit of {EPOCH_COUNTS[0]} to {EPOCH_COUNTS[-1]} epochs"
        axes.set(xlabel=x_label, ylabel="test RMSE", xlim=(0, None))
        axes.set_title(title, fontsize="medium")
        axes.grid(alpha=0.3)
        axes.legend()


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m"])
    parser.add_argument("--factors", type=int, default=16)
    arguments = parse_arguments(parser)
    report, rows, source, factors = Report(arguments), [], arguments.data[0], arguments.factors
    train, test = split_triples(load_triples(source, arguments))
    libmf, test_ratings = Libmf(train, arguments.threads), lasgd.Ratings(*test)
    for epochs in EPOCH_COUNTS:
        fit_model = partial(fit_from_arrays, train, factors, epochs)
        errors = {
            "lasgd RMSE": fit_model().evaluate(test_ratings).rmse,
            "LIBMF RMSE": libmf.compute_test_rmse(factors, epochs, test),
        }
        measurements = {
            "lasgd seconds": partial(measure_seconds, fit_model),
            "LIBMF seconds": partial(libmf.measure_fit_seconds, factors, epochs),
        }
        rows.append({"epochs": epochs} | errors | measure_interleaved(measurements, arguments.repetitions))
    report.add_table(TITLE, rows)
    if arguments.plot is not None:
        plot_curves(report, rows, f"{get_source_label(source)}, {factors} factors, {arguments.threads} threads")
