"""Reproduces the ablation and the thread scaling of Deng et al. (Figures 3 and 1), and compares `ALS.textbook`.

The paper's variants are in plain_als.pyx, which this tool compiles for the machine. That needs Cython and setuptools.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_training_triples
from harness.report import Report, Row
from harness.timing import compute_mean_epoch_seconds, measure_interleaved, time_call
from peers.matrices import convert_to_csr_matrix

ABLATION_TITLE = "One epoch and its RMSE, after each optimization step"
SCALING_TITLE = "One epoch of ALS.textbook, by thread count"
REGULARIZATION = 0.05


class Variant(NamedTuple):
    memory_order: Literal["C", "F"]
    threads: int
    use_atomic_sum: bool


def compile_plain_als() -> ModuleType:
    with tempfile.TemporaryDirectory() as directory:
        source_path = shutil.copy(Path(__file__).with_name("plain_als.pyx"), directory)
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", source_path]
        subprocess.run(command, check=True, stdout=subprocess.PIPE)
        spec = spec_from_file_location("plain_als", Path(directory, f"plain_als{EXTENSION_SUFFIXES[0]}"))
        assert spec is not None
        assert spec.loader is not None
        spec.loader.exec_module(module := module_from_spec(spec))
        return module


class PlainEpoch:
    """Runs the second epoch of `ALS.textbook` with the paper's algorithm, from `initial_model` after the first."""

    def __init__(self, plain_als: ModuleType, ratings: lasgd.Ratings, initial_model: lasgd.Model) -> None:
        self._plain_als = plain_als
        self._initial_factors = initial_model.user_factors, initial_model.item_factors
        self._by_user = convert_to_csr_matrix(ratings)
        self._by_item = self._by_user.T.tocsr()
        self.rmse_by_variant: dict[str, float] = {}

    def measure_seconds(self, name: str, variant: Variant) -> float:
        """Time one epoch of `variant`, and record its training RMSE under `name`."""
        user_factors, item_factors = (np.array(array, order=variant.memory_order) for array in self._initial_factors)

        def run_epoch() -> float:
            self._plain_als.solve_rows(self._by_user, user_factors, item_factors, REGULARIZATION, variant.threads)
            self._plain_als.solve_rows(self._by_item, item_factors, user_factors, REGULARIZATION, variant.threads)
            return float(
                self._plain_als.compute_squared_error(
                    self._by_user, user_factors, item_factors, variant.use_atomic_sum, variant.threads
                )
            )

        with threadpool_limits(1, "blas"):
            squared_error, seconds = time_call(run_epoch)
        self.rmse_by_variant[name] = (squared_error / self._by_user.nnz) ** 0.5
        return seconds


def fit_textbook(ratings: lasgd.Ratings, factors: int, epochs: int, threads: int) -> lasgd.Model:
    trainer = lasgd.ALS.textbook(factors=factors, regularization=REGULARIZATION, epochs=epochs, threads=threads)
    return trainer.fit(ratings)


def measure_textbook_epoch(ratings: lasgd.Ratings, factors: int, threads: int) -> float:
    return compute_mean_epoch_seconds(fit_textbook(ratings, factors, 2, threads))


def measure_ablation(
    plain_als: ModuleType, ratings: lasgd.Ratings, factors: int, threads: int, repetitions: int
) -> list[Row]:
    epoch = PlainEpoch(plain_als, ratings, fit_textbook(ratings, factors, 1, threads))
    variants = {
        "sparse storage only": Variant("F", 1, use_atomic_sum=False),
        "contiguous factors": Variant("C", 1, use_atomic_sum=False),
        "threads, atomic sum": Variant("C", threads, use_atomic_sum=True),
        "thread-local sums": Variant("C", threads, use_atomic_sum=False),
    }
    measurements = {name: partial(epoch.measure_seconds, name, variant) for name, variant in variants.items()}
    measurements["lasgd"] = partial(measure_textbook_epoch, ratings, factors, threads)
    seconds = measure_interleaved(measurements, repetitions)
    rmse = epoch.rmse_by_variant | {"lasgd": fit_textbook(ratings, factors, 2, threads).history[-1].train_rmse}
    durations = list(seconds.values())
    return [
        {
            "step": name,
            "seconds": duration,
            "speedup over previous": previous_duration / duration,
            "speedup over first": durations[0] / duration,
            "RMSE": rmse[name],
        }
        for (name, duration), previous_duration in zip(seconds.items(), [durations[0], *durations], strict=False)
    ]


def measure_scaling(ratings: lasgd.Ratings, factors: int, max_threads: int, repetitions: int) -> list[Row]:
    thread_counts = sorted({min(2**exponent, max_threads) for exponent in range(max_threads.bit_length() + 1)})
    measurements = {count: partial(measure_textbook_epoch, ratings, factors, count) for count in thread_counts}
    seconds = measure_interleaved(measurements, repetitions)
    return [{"threads": count, "seconds": seconds[count], "speedup": seconds[1] / seconds[count]} for count in seconds]


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m"])
    parser.add_argument("--factors", type=int, default=100)
    arguments = parse_arguments(parser)
    report, plain_als, ablation_rows, scaling_rows = Report(arguments), compile_plain_als(), [], []
    for source in arguments.data:
        ratings, labels = lasgd.Ratings(*load_training_triples(source, arguments)), {"data": get_source_label(source)}
        settings = ratings, arguments.factors, arguments.threads, arguments.repetitions
        ablation_rows += [labels | row for row in measure_ablation(plain_als, *settings)]
        scaling_rows += [labels | row for row in measure_scaling(*settings)]
    report.add_table(ABLATION_TITLE, ablation_rows)
    report.add_table(SCALING_TITLE, scaling_rows)
    report.plot_bars(ABLATION_TITLE, ["data", "step"], ["speedup over first"])
