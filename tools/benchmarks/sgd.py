"""Times the default SGD against LIBMF and Cornac, interleaved and with equal thread counts.

Updates per second count only the epochs, for every library. The time to reach LIBMF's RMSE counts everything from
shuffled arrays to the model. For lasgd, that includes building `Ratings` and the plan.
"""

import argparse
from functools import partial

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import Triples, get_source_label, load_triples, split_triples
from harness.report import Report, Row
from harness.timing import (
    compute_mean_epoch_seconds,
    measure_interleaved,
    measure_marginal_epoch_seconds,
    measure_seconds,
)
from peers.cornac import Cornac
from peers.libmf import Libmf

EPOCHS = 20
THROUGHPUT_TITLE = "Million updates per second"


def fit_from_arrays(train: Triples, factors: int, epochs: int) -> lasgd.Model:
    return lasgd.SGD(factors=factors, epochs=epochs).fit(lasgd.Ratings(*train))


def measure_throughputs(train: Triples, libmf: Libmf, arguments: argparse.Namespace) -> list[Row]:
    ratings, cornac = lasgd.Ratings(*train), Cornac(train, arguments.threads)

    def measure_lasgd_epoch(factors: int, threads: int) -> float:
        return compute_mean_epoch_seconds(lasgd.SGD(factors=factors, epochs=EPOCHS, threads=threads).fit(ratings))

    rows = []
    for factors in arguments.factors:
        measure_libmf_fit = partial(libmf.measure_fit_seconds, factors)
        measurements = {
            "lasgd": partial(measure_lasgd_epoch, factors, arguments.threads),
            "LIBMF": partial(measure_marginal_epoch_seconds, measure_libmf_fit, 1, arguments.peer_epochs),
            "Cornac": partial(cornac.measure_epoch_seconds, factors, arguments.peer_epochs),
            "lasgd, 1 thread": partial(measure_lasgd_epoch, factors, 1),
        }
        epoch_seconds = measure_interleaved(measurements, arguments.repetitions)
        throughputs = {name: len(ratings) / seconds / 1e6 for name, seconds in epoch_seconds.items()}
        speedups = {
            f"speedup over {name}": throughputs["lasgd"] / throughput
            for name, throughput in throughputs.items()
            if name != "lasgd"
        }
        rows.append({"factors": factors, **throughputs, **speedups})
    return rows


def measure_time_to_rmse(train: Triples, test: Triples, libmf: Libmf, factors: int, repetitions: int) -> Row:
    """Time the shortest lasgd fit whose test RMSE is at most that of LIBMF after `EPOCHS` epochs."""
    target_rmse, test_ratings = libmf.compute_test_rmse(factors, EPOCHS, test), lasgd.Ratings(*test)
    fit_model = partial(fit_from_arrays, train, factors)

    def compute_test_rmse(epochs: int) -> float:
        return fit_model(epochs).evaluate(test_ratings).rmse

    required_epochs = next(
        (epochs for epochs in range(1, EPOCHS + 1) if compute_test_rmse(epochs) <= target_rmse), None
    )
    measurements = {
        "LIBMF": partial(libmf.measure_fit_seconds, factors, EPOCHS),
        "required epochs": partial(measure_seconds, partial(fit_model, required_epochs or EPOCHS)),
        "all epochs": partial(measure_seconds, partial(fit_model, EPOCHS)),
    }
    seconds = measure_interleaved(measurements, repetitions)
    return {
        "factors": factors,
        "LIBMF RMSE": target_rmse,
        "LIBMF seconds": seconds["LIBMF"],
        "epochs to match": required_epochs or "never",
        "seconds to match": required_epochs and seconds["required epochs"],
        "speedup": required_epochs and seconds["LIBMF"] / seconds["required epochs"],
        f"{EPOCHS}-epoch RMSE": compute_test_rmse(EPOCHS),
        f"{EPOCHS}-epoch seconds": seconds["all epochs"],
    }


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m", "amazon_electronics"])
    parser.add_argument(
        "--factors", type=int, nargs="+", default=[16, 32, 128], help="the first value is also used for complete fits"
    )
    parser.add_argument("--peer-epochs", type=int, default=8, help="the number of epochs over which a peer is timed")
    arguments = parse_arguments(parser)
    report, throughput_rows, fit_rows = Report(arguments), [], []
    for source in arguments.data:
        train, test = split_triples(load_triples(source, arguments))
        libmf, labels = Libmf(train, arguments.threads), {"data": get_source_label(source)}
        throughput_rows += [labels | row for row in measure_throughputs(train, libmf, arguments)]
        fit_rows.append(labels | measure_time_to_rmse(train, test, libmf, arguments.factors[0], arguments.repetitions))
    report.add_table(THROUGHPUT_TITLE, throughput_rows)
    report.add_table(f"Time to reach the test RMSE of {EPOCHS} epochs of LIBMF", fit_rows)
    report.plot_bars(THROUGHPUT_TITLE, ["data", "factors"], ["lasgd", "LIBMF", "Cornac"])
