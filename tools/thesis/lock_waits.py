"""Measures the cost of row and column locks (Gülcan, Table 3.1 and Figure 3.2).

"Spin" is the measured fraction of thread time spent waiting for a contended lock. "Spin and overhead" is the fraction
of the time that is saved when the same ratings are processed without locks, as in Hogwild.
"""

from dataclasses import replace
from functools import partial
from statistics import fmean

from harness.arguments import create_parser, parse_arguments
from harness.report import Report
from harness.timing import measure_interleaved
from thesis.settings import DEFAULT_DATA, load_training_sets, measure_throughput, select_thread_counts

TITLE = "Locks"


def main() -> None:
    arguments = parse_arguments(create_parser(__doc__, DEFAULT_DATA))
    report, rows = Report(arguments), []
    for label, ratings, base_trainer in load_training_sets(arguments):
        plan = base_trainer.plan(ratings)
        for threads in select_thread_counts(arguments.threads):
            trainers = {name: replace(base_trainer, threads=threads, schedule=name) for name in ("locks", "hogwild")}
            history = trainers["locks"].fit(ratings, plan=plan).history
            measurements = {name: partial(measure_throughput, trainer, plan) for name, trainer in trainers.items()}
            throughputs = measure_interleaved(measurements, arguments.repetitions)
            rows.append(
                {
                    "data": label,
                    "threads": threads,
                    "million updates per second": throughputs["locks"],
                    "waits, % of updates": 100 * fmean(epoch.lock_waits or 0 for epoch in history) / len(ratings),
                    "spin, %": 100 * fmean((epoch.spin_seconds or 0) / threads / epoch.seconds for epoch in history),
                    "spin and overhead, %": 100 * (1 - throughputs["locks"] / throughputs["hogwild"]),
                }
            )
    report.add_table(TITLE, rows)
    report.plot_bars(TITLE, ["data", "threads"], ["waits, % of updates"])
