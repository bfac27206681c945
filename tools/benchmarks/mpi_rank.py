"""Runs one rank of a measurement that benchmarks.mpi launches. Rank 0 prints the result as JSON."""

import argparse
import json
import statistics
import time

import numpy as np

# These imports are eager, so that the memory of the modules that a fit needs is part of the baseline.
import pyarrow.parquet  # noqa: F401
from mpi4py import MPI

import lasgd.cli.fit
import lasgd.cli.fit_mpi
from harness.memory import read_peak_resident_bytes, reset_peak_resident_bytes

_MESSAGE_BYTES = 1 << 22


def measure_bandwidth() -> dict[str, float]:
    """Return the median bytes per second that each of two ranks sends to the other."""
    other_rank, durations = 1 - MPI.COMM_WORLD.rank, []
    send_buffer, receive_buffer = np.ones(_MESSAGE_BYTES, np.uint8), np.ones(_MESSAGE_BYTES, np.uint8)
    for _ in range(50):
        start_time = time.perf_counter()
        MPI.COMM_WORLD.Sendrecv(send_buffer, other_rank, recvbuf=receive_buffer, source=other_rank)
        durations.append(time.perf_counter() - start_time)
    return {"bandwidth": _MESSAGE_BYTES / statistics.median(durations)}


def measure_fit(directory: str, factors: str, use_mpi: bool) -> dict[str, float]:
    """Run `lasgd fit` on the shards in `directory`, and return the largest rank's memory and the mean epoch time."""
    baseline_bytes, model_path = reset_peak_resident_bytes(), f"{directory}/model.npz"
    flags = ["-q", "--method", "sgd", "--factors", factors, "-o", model_path, *(["--mpi"] if use_mpi else [])]
    if lasgd.cli.main(["fit", f"{directory}/*.parquet", *flags]):
        raise SystemExit(1)
    return {
        "peak_bytes": max(MPI.COMM_WORLD.allgather(read_peak_resident_bytes() - baseline_bytes)),
        "epoch_seconds": statistics.fmean(epoch.seconds for epoch in lasgd.load(model_path).history),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["bandwidth", "fit", "fit-mpi"])
    parser.add_argument("directory", nargs="?", help="the directory of the Parquet shards to fit")
    parser.add_argument("factors", nargs="?")
    arguments = parser.parse_args()
    if arguments.job == "bandwidth":
        result = measure_bandwidth()
    else:
        result = measure_fit(arguments.directory, arguments.factors, use_mpi=arguments.job == "fit-mpi")
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(result))
