"""Compares contiguous and non-contiguous factors, with and without the LASGD order (Gülcan, chapters 5 and 6.3).

Reports the measured updates per second, the speedups with confidence intervals and the simulated hit rates, and checks
that every layout gives bitwise identical factors. The plot shows each rating at the slots of its row and its column,
colored by its position in the update order. With --terms, the tool instead enables and disables each of LASGD's three
score terms.
"""

import argparse
import hashlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.ratios import INTERVAL_COLUMN, INTERVAL_LEGEND, estimate_ratio
from harness.report import Report, Row
from harness.timing import sample_interleaved, time_call
from lasgd.layout import simulate_memory
from lasgd.runtime.arrays import Array
from thesis.settings import LASGD_LAYOUT, load_training_sets, measure_throughput

_MAX_PLOTTED_RATINGS = 30_000
LEGEND = {
    "data": "the file or the synthetic twin. Its training set is 80% of the ratings.",
    "layout": "whether each part's factors are contiguous in memory, and the update order. With --terms, the enabled "
    "terms of LASGD's score.",
    "million updates per second": "the median throughput of three epochs of textbook SGD, without planning.",
    "speedup over first": "the throughput divided by that of the data's first layout in the same repetition, as the "
    "geometric mean over the repetitions. Each repetition plans and fits every layout, in random order.",
    INTERVAL_COLUMN: INTERVAL_LEGEND,
    "cache hits, simulated %": "the accesses to rows of factors that hit an LRU cache of --cache-bytes.",
    "DRAM-row hits, simulated %": "the cache misses that are in the same --dram-row-bytes as the previous miss.",
    "million ratings planned per thread-second": "the median speed of planning, divided by the number of threads.",
    "same factors": "whether the trained factors are bitwise identical to those of the first layout, as they must be.",
}
# Each comparison is of a layout and a baseline that differ in one respect.
COMPARISONS = {
    "contiguous over non-contiguous, no order": ("contiguous, order none", "non-contiguous, order none"),
    "contiguous over non-contiguous, LASGD order": ("contiguous, order lasgd", "non-contiguous, order lasgd"),
    "the LASGD order over none, non-contiguous": ("non-contiguous, order lasgd", "non-contiguous, order none"),
    "the LASGD order over none, contiguous": ("contiguous, order lasgd", "contiguous, order none"),
    "the LASGD order over auto": ("contiguous, order lasgd", "contiguous, order auto"),
}
TERM_COMPARISONS = {
    "all three terms over no order": ("all three", "no order"),
    "adding the cached term to the other two": ("all three", "DRAM row + first seen"),
    "adding the DRAM-row term to the other two": ("all three", "cached + first seen"),
    "adding the first-seen term to the other two": ("all three", "cached + DRAM row"),
    "interleaving over the exact greedy order": ("all three", "all three, not interleaved"),
}


def create_layouts(arguments: argparse.Namespace) -> dict[str, lasgd.Layout]:
    side = arguments.side or arguments.threads
    base_layout = replace(
        LASGD_LAYOUT, grid=(side, side), cache_bytes=arguments.cache_bytes, dram_row_bytes=arguments.dram_row_bytes
    )
    if not arguments.terms:
        return {
            f"{storage}, order {order}": replace(base_layout, contiguous=storage == "contiguous", order=order)
            for storage in ("non-contiguous", "contiguous")
            for order in ("none", "lasgd")
        } | {"contiguous, order auto": replace(base_layout, order="auto")}
    cached_weight, dram_row_weight, first_seen_weight = base_layout.score_weights
    return {
        "no order": replace(base_layout, order="none"),
        "cached": replace(base_layout, score_weights=(cached_weight, 0, 0)),
        "DRAM row": replace(base_layout, score_weights=(0, dram_row_weight, 0)),
        "first seen": replace(base_layout, score_weights=(0, 0, first_seen_weight)),
        "cached + DRAM row": replace(base_layout, score_weights=(cached_weight, dram_row_weight, 0)),
        "cached + first seen": replace(base_layout, score_weights=(cached_weight, 0, first_seen_weight)),
        "DRAM row + first seen": replace(base_layout, score_weights=(0, dram_row_weight, first_seen_weight)),
        "all three": base_layout,
        "all three, not interleaved": replace(base_layout, interleave=False),
    }


def hash_factors(model: lasgd.Model) -> bytes:
    return hashlib.sha256(model.user_factors.data).digest() + hashlib.sha256(model.item_factors.data).digest()


def sample_updates(plan: lasgd.Plan) -> tuple[Array, Array, Array]:
    """Return the column slot, the row slot and the relative position in its block of each of a sample of ratings."""
    offsets = plan._blocks.offsets
    positions = np.random.default_rng(0).integers(offsets[-1], size=min(_MAX_PLOTTED_RATINGS, offsets[-1]))
    blocks = np.searchsorted(offsets, positions, "right") - 1
    row_parts, column_parts = np.divmod(blocks, plan.grid[1])
    entries = plan._blocks.entries[positions]
    return (
        plan._columns.base_slots[column_parts] + entries["column"],
        plan._rows.base_slots[row_parts] + entries["row"],
        (positions - offsets[blocks]) / (offsets[blocks + 1] - offsets[blocks]),
    )


def measure_layout(trainer: lasgd.SGD, ratings: lasgd.Ratings) -> tuple[float, float]:
    """Return the throughput and the planning seconds of a new plan, so that memory placement is part of the noise."""
    plan, planning_seconds = time_call(trainer.plan, ratings)
    return measure_throughput(trainer, plan), planning_seconds


def describe_comparisons(
    label: str, throughputs: Mapping[str, Sequence[float]], comparisons: Mapping[str, tuple[str, str]]
) -> list[str]:
    return [
        f"{label}, {description}: {estimate_ratio(throughputs[name], throughputs[baseline_name]).describe()}."
        for description, (name, baseline_name) in comparisons.items()
    ]


def main() -> None:
    parser = create_parser(__doc__, ["amazon_electronics", "movielens_20m"])
    parser.add_argument("--side", type=int, help="the side length of the square grid; default: the number of threads")
    parser.add_argument("--factors", type=int, default=16)
    parser.add_argument("--cache-bytes", type=int, default=LASGD_LAYOUT.cache_bytes)
    parser.add_argument("--dram-row-bytes", type=int, default=LASGD_LAYOUT.dram_row_bytes)
    parser.add_argument("--terms", action="store_true", help="compare combinations of LASGD's score terms")
    parser.set_defaults(repetitions=10)
    arguments = parse_arguments(parser)
    report, layouts, samples = Report(arguments), create_layouts(arguments), {}
    rows: list[Row] = []
    conclusions: list[str] = []
    for label, ratings, base_trainer in load_training_sets(arguments):
        trainers = {
            name: replace(base_trainer, factors=arguments.factors, layout=layout) for name, layout in layouts.items()
        }
        plans = {name: trainer.plan(ratings) for name, trainer in trainers.items()}
        # These fits are also the warm-up.
        hashes = {name: hash_factors(trainers[name].fit(ratings, plan=plans[name])) for name in layouts}
        results = sample_interleaved(
            {name: partial(measure_layout, trainers[name], ratings) for name in layouts},
            arguments.repetitions,
            shuffle=True,
        )
        throughputs = {name: [throughput for throughput, _ in results[name]] for name in layouts}
        conclusions += describe_comparisons(label, throughputs, TERM_COMPARISONS if arguments.terms else COMPARISONS)
        baseline_name = next(iter(layouts))
        for name, plan in plans.items():
            hit_rates = simulate_memory(plan)
            planning_seconds = statistics.median(seconds for _, seconds in results[name])
            thread_seconds = planning_seconds * min(arguments.threads, *plan.grid)
            speedup = estimate_ratio(throughputs[name], throughputs[baseline_name])
            rows.append(
                {
                    "data": label,
                    "layout": name,
                    "million updates per second": statistics.median(throughputs[name]),
                    **speedup.to_cells("speedup over first"),
                    "cache hits, simulated %": 100 * hit_rates.cache,
                    "DRAM-row hits, simulated %": 100 * hit_rates.dram_row,
                    "million ratings planned per thread-second": len(ratings) / thread_seconds / 1e6,
                    "same factors": hashes[name] == hashes[baseline_name],
                }
            )
            samples[f"{label}\n{name}"] = sample_updates(plan)
    report.add_table("Layouts", rows)
    report.add_legend(LEGEND)
    report.add_conclusions(conclusions)

    if arguments.plot:
        with report.open_figure(len(samples), column_count=len(layouts)) as panels:
            for axes, (title, (column_slots, row_slots, positions)) in zip(panels, samples.items(), strict=True):
                points = axes.scatter(column_slots, row_slots, c=positions, s=1, linewidths=0)
                axes.set(title=title, xlabel="slot in Q", ylabel="slot in P")
                axes.invert_yaxis()
            axes.figure.colorbar(points, label="relative position in the block's update order")
    if different_layouts := [row["layout"] for row in rows if not row["same factors"]]:
        raise SystemExit(f"the factors of the layouts {different_layouts} differ from those of the first layout")


if __name__ == "__main__":
    main()
