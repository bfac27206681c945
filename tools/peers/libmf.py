"""Drives LIBMF 2.01 through its C interface."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

# A fit of fewer ratings than this is retried if it exceeds the timeout.
_RETRY_RATING_LIMIT = 200_000
_RETRY_TIMEOUT_SECONDS = 1
_PREDICTION_CHUNK_SIZE = 1 << 16


def _declare_fields(c_type: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, c_type) for name in names.split()]


# These three structures mirror mf_problem, mf_parameter and mf_model in LIBMF's mf.h.
class _Problem(ctypes.Structure):
    _fields_: ClassVar = [*_declare_fields(ctypes.c_int, "m n"), ("nnz", ctypes.c_int64), ("records", ctypes.c_void_p)]


class _Parameters(ctypes.Structure):
    _fields_: ClassVar = [
        *_declare_fields(ctypes.c_int, "fun k nr_threads nr_bins nr_iters"),
        *_declare_fields(ctypes.c_float, "lambda_p1 lambda_p2 lambda_q1 lambda_q2 eta"),
        *_declare_fields(ctypes.c_bool, "do_nmf quiet copy_data"),
    ]


class _Model(ctypes.Structure):
    _fields_: ClassVar = [
        *_declare_fields(ctypes.c_int, "fun m n k"),
        ("b", ctypes.c_float),
        *_declare_fields(ctypes.POINTER(ctypes.c_float), "P Q"),
    ]

    def get_factors(self) -> tuple[Any, Any]:
        """Return views of the row factors and the column factors. Those of an id without ratings are NaN."""
        return np.ctypeslib.as_array(self.P, (self.m, self.k)), np.ctypeslib.as_array(self.Q, (self.n, self.k))


@cache
def load_library() -> ctypes.CDLL:
    paths = [path for directory in sys.path for path in Path(directory).glob("libmf*.so")]
    if not paths:
        raise SystemExit("LIBMF is not installed; see docs/benchmarks.md")
    library = ctypes.CDLL(str(paths[0]))
    library.mf_get_default_param.restype = _Parameters
    library.mf_train.restype = library.mf_load_model.restype = ctypes.POINTER(_Model)
    library.calc_rmse.restype = ctypes.c_double
    return library


class Libmf:
    """Trains with at least 20 bins, an L2 penalty of 0.05 and a learning rate of 0.1.

    `threads` defaults to OMP_NUM_THREADS.
    """

    def __init__(self, train: Sequence[Any], threads: int | None = None) -> None:
        self._records = np.rec.fromarrays(train, dtype=[("u", np.int32), ("v", np.int32), ("r", np.float32)])
        self._shape = [int(ids.max()) + 1 for ids in train[:2]]
        self._threads = threads or int(os.environ["OMP_NUM_THREADS"])

    @contextmanager
    def train_model(self, factors: int | None, epochs: int = 20) -> Iterator[tuple[float, _Model]]:
        """Yield the training time in seconds and the model, which is freed on exit.

        With `factors=None`, every training parameter but the thread count has LIBMF's default.
        """
        library = load_library()
        parameters = library.mf_get_default_param()
        parameters.nr_threads, parameters.quiet, parameters.copy_data = self._threads, True, False
        if factors is not None:
            parameters.k, parameters.nr_iters, parameters.nr_bins = factors, epochs, max(20, 2 * self._threads)
            parameters.lambda_p1 = parameters.lambda_q1 = 0
            parameters.lambda_p2 = parameters.lambda_q2 = 0.05
            parameters.eta = 0.1
        results: list[tuple[Any, float]] = []

        def run_training() -> None:
            # LIBMF sorts the records in place, and every fit must start from the shuffled order.
            records = self._records.copy()
            start_time = time.perf_counter()
            model = library.mf_train(ctypes.byref(self._create_problem(records)), parameters)
            results.append((model, time.perf_counter() - start_time))

        # LIBMF occasionally deadlocks on a small input. The blocked threads use no CPU time, so the fit is retried.
        while len(self._records) < _RETRY_RATING_LIMIT and not results:
            (attempt := threading.Thread(target=run_training, daemon=True)).start()
            attempt.join(_RETRY_TIMEOUT_SECONDS)
        if not results:
            run_training()
        model, seconds = results[0]
        try:
            yield seconds, model.contents
        finally:
            library.mf_destroy_model(ctypes.byref(model))

    def measure_fit_seconds(self, factors: int | None, epochs: int = 20) -> float:
        with self.train_model(factors, epochs) as (seconds, _):
            return seconds

    def compute_test_rmse(self, factors: int, epochs: int, test: Sequence[Any]) -> float:
        """Train a model and return its RMSE on `test`. Predictions are clipped to the training range, as in lasgd."""
        rows, columns, values = test
        predictions = np.empty(len(values), np.float32)
        with self.train_model(factors, epochs) as (_, model):
            row_factors, column_factors = model.get_factors()
            for start in range(0, len(values), _PREDICTION_CHUNK_SIZE):
                chunk = slice(start, start + _PREDICTION_CHUNK_SIZE)
                predictions[chunk] = np.einsum(
                    "ij,ij->i",
                    row_factors.take(rows[chunk], 0, mode="clip"),
                    column_factors.take(columns[chunk], 0, mode="clip"),
                )
            predictions[np.isnan(predictions) | (rows >= model.m) | (columns >= model.n)] = model.b
        errors = predictions.clip(self._records.r.min(), self._records.r.max()) - values
        return float(np.sqrt(np.square(errors, dtype=np.float64).mean()))

    def create_rmse_function(self, row_factors: Any, column_factors: Any) -> Callable[[], float]:
        """Return a function that has LIBMF compute the RMSE of the given factors on this object's ratings."""
        pointers = (factors.ctypes.data_as(ctypes.POINTER(ctypes.c_float)) for factors in (row_factors, column_factors))
        model = _Model(0, len(row_factors), len(column_factors), row_factors.shape[1], 0, *pointers)
        return lambda: load_library().calc_rmse(ctypes.byref(self._create_problem(self._records)), ctypes.byref(model))

    def _create_problem(self, records: Any) -> _Problem:
        return _Problem(*self._shape, len(records), records.ctypes.data)


def create_file_actions(input_path: Path, output_path: Path) -> tuple[Callable[[], object], Callable[[], object]]:
    """Return a function that loads the text model at `input_path`, and one that saves that model to `output_path`."""
    library = load_library()
    model = library.mf_load_model(bytes(input_path))

    def load_model() -> None:
        library.mf_destroy_model(ctypes.byref(library.mf_load_model(bytes(input_path))))

    return load_model, lambda: library.mf_save_model(model, bytes(output_path))
