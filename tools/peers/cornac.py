"""Drives Cornac's SGD."""

from importlib.util import find_spec

import numpy as np

from harness.data import Triples
from harness.timing import measure_seconds
from peers.imports import import_peer


class Cornac:
    """Trains with biases, and with the ratings sorted by user, Cornac's fastest input. The sort is never timed."""

    def __init__(self, train: Triples, threads: int) -> None:
        if find_spec("cornac") is None:
            raise SystemExit("Cornac is not installed; see docs/benchmarks.md")
        order = np.argsort(train[0], kind="stable")
        self._train = train[0][order].astype(np.int64), train[1][order].astype(np.int64), train[2][order]
        self._id_counts = [int(ids.max()) + 1 for ids in self._train[:2]]
        self._threads = threads

    def fit_model(self, factors: int, epochs: int) -> object:
        """Run a complete fit. The ids serve as indices, which skips the Python loop of `Dataset.from_uir`."""
        cornac = import_peer("cornac")
        dataset = cornac.data.Dataset(*self._id_counts, {}, {}, self._train)
        return cornac.models.MF(k=factors, max_iter=epochs, num_threads=self._threads).fit(dataset)

    def measure_epoch_seconds(self, factors: int, epochs: int) -> float:
        """Time the Hogwild loop alone."""
        # A lazy import would be resolved inside the timed call.
        fit_sgd = import_peer("cornac.models.mf.backend_cpu").fit_sgd
        # A sample of random rows is tiled, because generating every row would take longer than the epochs.
        random_rows = 0.01 * np.random.default_rng(0).standard_normal((10_007, factors), np.float32)
        matrices = [np.resize(random_rows, (count, factors)) for count in self._id_counts]
        biases = [np.full(count, 0, np.float32) for count in self._id_counts]
        # The first two are Cornac's default learning rate and regularization.
        # The last three enable biases, and disable early stopping and printing.
        settings = (0.01, 0.02, self._train[2].mean(), epochs, self._threads, True, False, False)
        return measure_seconds(lambda: fit_sgd(*self._train, *matrices, *biases, *settings)) / epochs
