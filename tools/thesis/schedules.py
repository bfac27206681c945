"""Compares the default layout and schedule with Hogwild and the thesis's grids and schedulers (Gülcan, section 3.3).

The first table is measured. The second shows efficiency, the fraction of thread time spent working, for each thread
count from 2 to 56. It is simulated from the default grid's block sizes, by the code that schedules real fits.
"""

from dataclasses import replace
from functools import partial

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.report import Report, Row
from harness.timing import measure_interleaved
from lasgd.sgd.schedules import simulate_speedup
from lasgd.sgd.trainer import UNBLOCKED_LAYOUT
from thesis.settings import PARTITION_LAYOUTS, load_training_sets, measure_throughput

SIMULATED_THREAD_COUNTS = range(2, 57)
TITLE = "Million updates per second, measured"


def create_trainers(factors: int, threads: int) -> dict[str, lasgd.SGD]:
    default = lasgd.SGD(factors=factors, epochs=5, learning_rate=0.1, threads=threads)
    trainers = {
        "Hogwild": replace(default, schedule="hogwild", layout=UNBLOCKED_LAYOUT),
        "default": default,
        "default, sync": replace(default, schedule="sync"),
        "default, rows_first": replace(default, layout=lasgd.Layout(partition="rows_first")),
        "default, lasgd order": replace(default, layout=lasgd.Layout(order="lasgd")),
    }
    grids = {"T x T": (threads, threads), "(T+1) x (T+1)": (threads + 1,) * 2, "T x 4T": (threads, 4 * threads)}
    for name, grid in grids.items():
        for schedule in ("sync", "free", "dynamic", "async"):
            layout = replace(PARTITION_LAYOUTS["BP r->c"], grid=grid)
            trainers[f"{name}, {schedule}"] = replace(default, schedule=schedule, layout=layout)
    return trainers


def simulate_efficiencies(plan: lasgd.Plan, node_count: int) -> list[float]:
    """Return the efficiency in percent for each of `SIMULATED_THREAD_COUNTS`, on `node_count` NUMA nodes."""
    return [
        100 * simulate_speedup(plan.block_sizes, threads, nodes=node_count) / threads
        for threads in SIMULATED_THREAD_COUNTS
    ]


def main() -> None:
    parser = create_parser(__doc__, ["lastfm", "amazon_electronics", "netflix"])
    parser.add_argument("--factors", type=int, default=32)
    parser.add_argument("--brief", action="store_true", help="measure only the default and Hogwild")
    arguments = parse_arguments(parser)
    report, curves = Report(arguments), {}
    trainers = create_trainers(arguments.factors, arguments.threads)
    if arguments.brief:
        trainers = {name: trainers[name] for name in ("Hogwild", "default")}
    throughput_rows: list[Row] = []
    efficiency_rows: list[Row] = []
    for label, ratings, _ in load_training_sets(arguments):
        layouts = {trainer.layout for trainer in trainers.values()}
        plans = {layout: layout.plan(ratings, factors=arguments.factors) for layout in layouts}
        throughputs = measure_interleaved(
            {name: partial(measure_throughput, trainer, plans[trainer.layout]) for name, trainer in trainers.items()},
            arguments.repetitions,
        )
        for name, throughput in throughputs.items():
            speedup = throughput / throughputs["Hogwild"]
            throughput_rows.append(
                {"data": label, "method": name, "throughput": throughput, "speedup over Hogwild": speedup}
            )
        for name in [name for name in ("default", "default, rows_first") if name in trainers]:
            plan = plans[trainers[name].layout]
            for node_count in (1, 2):
                curve = curves[f"{label}, {name}, {node_count} nodes"] = simulate_efficiencies(plan, node_count)
                efficiency_rows.append(
                    {
                        "data": label,
                        "layout": name,
                        "grid": "{} x {}".format(*plan.grid),
                        "NUMA nodes": node_count,
                        "minimum": min(curve),
                        "threads at minimum": SIMULATED_THREAD_COUNTS[curve.index(min(curve))],
                        "at 56 threads": curve[-1],
                    }
                )
    report.add_table(TITLE, throughput_rows)
    report.add_table("Efficiency of the async schedule in %, simulated", efficiency_rows, curves=curves)

    if arguments.plot:
        with report.open_figure(1) as (axes,):
            for name, curve in curves.items():
                axes.plot(SIMULATED_THREAD_COUNTS, curve, label=name)
            axes.set(title="Simulated efficiency", xlabel="threads", ylabel="%")
            axes.legend(fontsize="x-small")
