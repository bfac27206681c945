"""Compares each kernel with a hardware limit: the peak multiply-add rate of BLAS, or the memory bandwidth.

A kernel's work counts only the operations that the method requires, without padding or redundant operations. A
multiplication without an addition counts as one multiply-add. The memory traffic of SGD on a sparse data set is
simulated, as one read and one write of each row that misses the cache.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import lasgd
from benchmarks.queries import create_unprunable_model
from harness.arguments import create_parser, parse_arguments
from harness.data import compute_degrees, get_source_label, load_triples
from harness.report import Report, Row
from harness.timing import compute_mean_epoch_seconds, measure_seconds
from lasgd.layout.grid import compute_row_stride
from lasgd.runtime.threads import map_in_threads

TITLE = "The throughput of each kernel and its hardware limit"
MULTIPLY_ADDS, BYTES = "multiply-adds", "bytes"
# One for the dot product, and a scaling and a gradient step for each of the two rows.
_SGD_MULTIPLY_ADDS_PER_FACTOR = 5
_LAST_LEVEL_CACHE_BYTES = 1 << 25
_QUERY_COUNT = 10_000


class KernelTiming(NamedTuple):
    kernel: str
    factors: int
    unit: str  # MULTIPLY_ADDS or BYTES, in which `work` is counted
    work: float
    seconds: float


def measure_hardware_limit(unit: str, threads: int, quick: bool) -> float:
    """Return the machine's peak rate in `unit` per second. Each thread works on its own arrays."""
    matrix_order, stream_length = (256, 1 << 20) if quick else (3072, 1 << 27)
    operation: Callable[[Any], object]
    if unit == MULTIPLY_ADDS:
        arrays = np.ones((threads, 3, matrix_order, matrix_order), np.float32)
        operation, work = lambda operands: np.matmul(*operands), threads * matrix_order**3
    else:
        arrays = np.ones((threads, stream_length), np.float32)
        operation, work = lambda stream: np.negative(stream, out=stream), 2 * arrays.nbytes
    with threadpool_limits(1, "blas"):
        return work / min(measure_seconds(partial(map_in_threads, operation, arrays, threads)) for _ in range(5))


def time_compute_bound_kernels(ratings: lasgd.Ratings) -> Iterator[KernelTiming]:
    rating_count, degrees = len(ratings), np.concatenate(compute_degrees(ratings)).astype(float)
    for factors in (16, 32, 128):
        seconds = compute_mean_epoch_seconds(lasgd.SGD(factors=factors, epochs=10).fit(ratings))
        yield KernelTiming(
            "SGD", factors, MULTIPLY_ADDS, _SGD_MULTIPLY_ADDS_PER_FACTOR * factors * rating_count, seconds
        )
    for factors in (32, 100):
        # Each row needs its Gram matrix, in the smaller of the primal and dual forms, and the Cholesky factorization.
        order, inner_dimension = np.minimum(degrees, factors), np.maximum(degrees, factors)
        work = float((order * (order + 1) / 2 * inner_dimension + order**3 / 6).sum())
        seconds = compute_mean_epoch_seconds(lasgd.ALS.textbook(factors=factors, epochs=3).fit(ratings))
        yield KernelTiming("ALS, exact", factors, MULTIPLY_ADDS, work, seconds)
    seconds = compute_mean_epoch_seconds(lasgd.ALS.textbook(factors=100, epochs=3, solver="cg").fit(ratings))
    # Each of the two half-epochs has nine products: two for the residual, two per CG step and one for the diagonal.
    yield KernelTiming("ALS, 3 CG steps", 100, MULTIPLY_ADDS, 2 * 9 * 100 * rating_count, seconds)
    model = create_unprunable_model(lasgd.ImplicitALS(epochs=1).fit(ratings))
    users = model.user_ids[:_QUERY_COUNT]
    seconds = min(measure_seconds(partial(model.recommend, users)) for _ in range(3))
    yield KernelTiming("top 10, unpruned", 64, MULTIPLY_ADDS, len(users) * model.item_factors.size, seconds)


def time_memory_bound_kernels(ratings: lasgd.Ratings) -> Iterator[KernelTiming]:
    for factors in (32, 128):
        plan = lasgd.Layout(cache_bytes=_LAST_LEVEL_CACHE_BYTES).plan(ratings, factors=factors)
        miss_count = 2 * len(ratings) * (1 - lasgd.layout.simulate_memory(plan).cache)
        traffic_bytes = 2 * miss_count * 4 * compute_row_stride(factors) + plan._blocks.entries.nbytes
        model = lasgd.SGD(factors=factors, epochs=10).fit(ratings, plan=plan)
        yield KernelTiming("SGD", factors, BYTES, traffic_bytes, compute_mean_epoch_seconds(model))
    # This many queries build the search index.
    model.similar_items(model.item_ids[:20])
    seconds = min(measure_seconds(partial(model.similar_items, model.item_ids[0])) for _ in range(10))
    yield KernelTiming("neighbors of one item", factors, BYTES, model.item_factors.nbytes, seconds)


def main() -> None:
    arguments = parse_arguments(create_parser(__doc__, ["movielens_20m", "amazon_electronics"]))
    report = Report(arguments)
    rows: list[Row] = []
    for source in arguments.data:
        ratings = lasgd.Ratings(*load_triples(source, arguments))
        is_sparse = len(ratings) < 10 * sum(ratings.shape)
        for timing in (time_memory_bound_kernels if is_sparse else time_compute_bound_kernels)(ratings):
            # The limit is measured again for each kernel, because the speed of a shared machine drifts.
            limit = measure_hardware_limit(timing.unit, arguments.threads, arguments.quick)
            rate = timing.work / timing.seconds
            rows.append(
                {
                    "data": get_source_label(source),
                    "kernel": timing.kernel,
                    "factors": timing.factors,
                    "unit": timing.unit,
                    "billion per second": rate / 1e9,
                    "limit": limit / 1e9,
                    "% of limit": 100 * rate / limit,
                }
            )
    report.add_table(TITLE, rows)
    report.plot_bars(TITLE, ["kernel", "factors", "unit"], ["% of limit"])
