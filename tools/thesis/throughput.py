"""Measures updates per second by method and thread count (Gülcan, Figures 7.1 to 7.3).

Thread counts up to --threads are measured. For up to 56 threads, the speedup that the synchronous schedule allows is
simulated from the block sizes. The simulation ignores memory access, so it is an upper bound, and it does not cover
locks, Hogwild or the LASGD order.
"""

from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.report import Report, Row, draw_bars
from harness.timing import measure_interleaved
from lasgd.sgd.schedules import simulate_speedup
from thesis.settings import (
    DEFAULT_DATA,
    PARTITION_LAYOUTS,
    THREAD_COUNTS,
    create_method_trainers,
    load_training_sets,
    measure_throughput,
    select_thread_counts,
)

_UNIT = "million updates per second"


def measure_methods(ratings: lasgd.Ratings, base_trainer: lasgd.SGD, threads: int, repetitions: int) -> Row:
    measurements = {
        name: partial(measure_throughput, trainer, trainer.plan(ratings))
        for name, trainer in create_method_trainers(base_trainer, threads).items()
    }
    return measure_interleaved(measurements, repetitions)


def simulate_partitioners(ratings: lasgd.Ratings, threads: int) -> Row:
    """Return the speedup that each partitioner allows on a `threads` x `threads` grid."""
    return {
        name: simulate_speedup(
            replace(layout, grid=(threads, threads), sequence="by_row").plan(ratings).block_sizes, threads, "sync"
        )
        for name, layout in PARTITION_LAYOUTS.items()
    }


def get_method_names(rows: list[Row]) -> list[str]:
    return [name for name in rows[0] if name not in ("data", "threads")]


def draw_curves(axes: Any, rows: list[Row], title: str, unit: str, line_style: str = "o-") -> None:
    for name in get_method_names(rows):
        axes.plot([row["threads"] for row in rows], [row[name] for row in rows], line_style, label=name)
    axes.set(title=title, xlabel="threads", ylabel=unit, ylim=(0, None))
    axes.legend()


def plot_tables(
    report: Report,
    measured_rows: list[Row],
    mean_rows: list[Row],
    sequential_rows: list[Row],
    simulated_rows: list[Row],
) -> None:
    labels = list(dict.fromkeys(row["data"] for row in measured_rows))
    with report.open_figure(2 + 2 * len(labels), column_count=2) as (mean_axes, sequential_axes, *panels):
        draw_curves(mean_axes, mean_rows, "Mean over the data sets, measured (Figure 7.1)", _UNIT)
        draw_bars(sequential_axes, labels, {name: [row[name] for row in sequential_rows] for name in ("SGD", "LASGD")})
        sequential_axes.set(title="One thread, measured (Figure 7.2)", xlabel=_UNIT)
        for label, measured_axes, simulated_axes in zip(labels, panels[::2], panels[1::2], strict=True):
            rows = [row for row in measured_rows if row["data"] == label]
            draw_curves(measured_axes, rows, f"{label}, measured", _UNIT)
            rows = [row for row in simulated_rows if row["data"] == label]
            draw_curves(simulated_axes, rows, f"{label}, simulated", "speedup", "o--")


def main() -> None:
    arguments = parse_arguments(create_parser(__doc__, DEFAULT_DATA))
    report, thread_counts = Report(arguments), select_thread_counts(arguments.threads)
    measured_rows: list[Row] = []
    simulated_rows: list[Row] = []
    for label, ratings, base_trainer in load_training_sets(arguments):
        for threads in thread_counts:
            throughputs = measure_methods(ratings, base_trainer, threads, arguments.repetitions)
            measured_rows.append({"data": label, "threads": threads} | throughputs)
        for threads in THREAD_COUNTS[1:]:
            simulated_rows.append({"data": label, "threads": threads} | simulate_partitioners(ratings, threads))
    mean_rows = [
        {"threads": threads}
        | {
            name: fmean(row[name] for row in measured_rows if row["threads"] == threads)
            for name in get_method_names(measured_rows)
        }
        for threads in thread_counts
    ]
    sequential_rows = [
        {"data": row["data"], "SGD": row["Hogwild"], "LASGD": row["LASGD"], "speedup": row["LASGD"] / row["Hogwild"]}
        for row in measured_rows
        if row["threads"] == 1
    ]
    report.add_table("Million updates per second, measured (Figure 7.3)", measured_rows)
    report.add_table("Mean over the data sets (Figure 7.1)", mean_rows)
    report.add_table("One thread (Figure 7.2)", sequential_rows)
    report.add_table("Speedup that a T x T grid allows with the synchronous schedule, simulated", simulated_rows)
    if arguments.plot:
        plot_tables(report, measured_rows, mean_rows, sequential_rows, simulated_rows)
