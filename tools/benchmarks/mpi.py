"""Measures the time and memory of SGD over MPI on this machine, and compares the cost model of docs/mpi.md.

Memory is a rank's peak resident size from reading its shards to writing the model, minus its size after the imports.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness import TOOLS_DIRECTORY
from harness.arguments import create_parser, parse_arguments
from harness.data import Triples, get_source_label, load_training_triples
from harness.report import Report, Row
from harness.timing import measure_interleaved
from lasgd.layout.grid import compute_row_stride

MEMORY_TITLE = "Peak memory of the largest rank"
SHARD_COUNT = 8
# The training state that is sent with each item's factors.
_STATE_BYTES_PER_ITEM = 8
# The rank count, the threads per rank and the job of mpi_rank.py for each timed configuration.
_CONFIGURATIONS = {
    "no MPI, 2 threads": (1, 2, "fit"),
    "1 rank, 2 threads": (1, 2, "fit-mpi"),
    "1 rank, 1 thread": (1, 1, "fit-mpi"),
    "2 ranks, 1 thread": (2, 1, "fit-mpi"),
}


def compute_bytes_sent(item_count: int, factors: int, rank_count: int) -> float:
    """Return the bytes that one rank sends per epoch.

    Every column part travels once around the ring, and the rank then sends its fraction of the parts to their new
    column positions.
    """
    if rank_count == 1:
        return 0
    item_bytes = 4 * compute_row_stride(factors) + _STATE_BYTES_PER_ITEM
    return item_count * item_bytes * (1 + (rank_count - 1) / rank_count**2)


def estimate_epoch_seconds(
    rating_count: int, item_count: int, factors: int, rank_count: int, update_rate: float, bandwidth: float
) -> tuple[float, float]:
    """Return the seconds per epoch if communication fully overlaps computation, and if it does not overlap at all.

    `update_rate` is one rank's updates per second, and `bandwidth` is in bytes per second.
    """
    computation_seconds = rating_count / rank_count / update_rate
    communication_seconds = compute_bytes_sent(item_count, factors, rank_count) / bandwidth
    return max(computation_seconds, communication_seconds), computation_seconds + communication_seconds


def estimate_cluster_epochs() -> list[Row]:
    """Estimate epoch times for 64 factors, a billion updates per second per machine, and 10 or 100 Gbit/s links."""
    rows = []
    for rating_count, item_count in ((10**8, 20_000), (10**9, 10**6), (10**10, 10**6), (10**10, 5 * 10**7)):
        for gigabits in (10, 100):
            row: Row = {"ratings": rating_count, "items": item_count, "Gbit/s": gigabits}
            for rank_count in (1, 4, 16, 64):
                _, seconds = estimate_epoch_seconds(rating_count, item_count, 64, rank_count, 1e9, gigabits * 1.25e8)
                row[str(rank_count)] = seconds
            rows.append(row)
    return rows


def measure_on_ranks(quantity: str, rank_count: int, threads: int, *rank_arguments: object) -> float:
    """Run mpi_rank.py with `rank_arguments` under mpiexec, and return `quantity` from its result."""
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", rank_count]
    command = [*launcher, sys.executable, TOOLS_DIRECTORY, "benchmarks.mpi_rank", *rank_arguments]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    process = subprocess.run(list(map(str, command)), env=environment, check=True, stdout=subprocess.PIPE)
    return float(json.loads(process.stdout.splitlines()[-1])[quantity])


def write_shards(triples: Triples, directory: str) -> None:
    table = pa.table(list(triples), ["user", "item", "rating"])
    for shard in range(SHARD_COUNT):
        start, stop = len(table) * shard // SHARD_COUNT, len(table) * (shard + 1) // SHARD_COUNT
        pq.write_table(table[start:stop], f"{directory}/{shard}.parquet")


def measure_epochs(train: Triples, directory: str, factors: int, bandwidth: float, repetitions: int) -> Row:
    measurements = {
        name: partial(measure_on_ranks, "epoch_seconds", *configuration, directory, factors)
        for name, configuration in _CONFIGURATIONS.items()
    }
    seconds = measure_interleaved(measurements, repetitions)
    rating_count, item_count = len(train[2]), len(np.unique(train[1]))
    update_rate = rating_count / seconds["1 rank, 1 thread"]
    overlapped, not_overlapped = estimate_epoch_seconds(rating_count, item_count, factors, 2, update_rate, bandwidth)
    single_process_seconds = min(seconds["no MPI, 2 threads"], seconds["1 rank, 2 threads"])
    return {
        "factors": factors,
        **seconds,
        "speed of 2 ranks / fastest single process": single_process_seconds / seconds["2 ranks, 1 thread"],
        "model, with overlap": overlapped,
        "model, without overlap": not_overlapped,
    }


def measure_memory(directory: str, factors: int) -> list[Row]:
    bytes_without_mpi = measure_on_ranks("peak_bytes", 1, 1, "fit", directory, factors)
    bytes_by_rank_count = {
        rank_count: measure_on_ranks("peak_bytes", rank_count, 1, "fit-mpi", directory, factors)
        for rank_count in (1, 2, 4)
    }
    return [
        {
            "ranks": rank_count,
            "MB": peak_bytes / 1e6,
            "relative to 1 rank": peak_bytes / bytes_by_rank_count[1],
            "relative to no MPI": peak_bytes / bytes_without_mpi,
        }
        for rank_count, peak_bytes in bytes_by_rank_count.items()
    ]


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m"])
    parser.add_argument("--factors", type=int, nargs="+", default=[32], help="memory is measured with the first value")
    arguments = parse_arguments(parser)
    report, timing_rows, memory_rows = Report(arguments), [], []
    bandwidth = measure_on_ranks("bandwidth", 2, 1, "bandwidth")
    for source in arguments.data:
        train, labels = load_training_triples(source, arguments), {"data": get_source_label(source)}
        with tempfile.TemporaryDirectory() as directory:
            write_shards(train, directory)
            for factors in arguments.factors:
                timing_rows.append(labels | measure_epochs(train, directory, factors, bandwidth, arguments.repetitions))
            memory_rows += [labels | row for row in measure_memory(directory, arguments.factors[0])]
    report.add_table(f"Seconds per epoch, with {bandwidth / 1e9:.1f} GB/s between ranks", timing_rows)
    report.add_table(MEMORY_TITLE, memory_rows)
    report.add_table("Estimated seconds per epoch, by the number of machines", estimate_cluster_epochs())
    report.plot_bars(MEMORY_TITLE, ["data", "ranks"], ["MB"])
