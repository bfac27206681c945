"""Measures the block size imbalance of each partitioner (Gülcan, Table 7.1), and its planning time."""

from dataclasses import replace

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_triples
from harness.report import Report, Row
from harness.timing import time_call
from thesis.settings import DEFAULT_DATA, PARTITION_LAYOUTS

TITLE = "Maximum block size / minimum block size (blank where a block is empty)"


def main() -> None:
    parser = create_parser(__doc__, DEFAULT_DATA)
    parser.add_argument("--sides", type=int, nargs="+", default=[4, 16, 64], help="the side length of each square grid")
    arguments = parse_arguments(parser)
    layouts = {name: replace(layout, sequence="by_row") for name, layout in PARTITION_LAYOUTS.items()}
    layouts["auto"] = lasgd.Layout(order="none")
    report = Report(arguments)
    imbalance_rows: list[Row] = []
    timing_rows: list[Row] = []
    for source in arguments.data:
        ratings = lasgd.Ratings(*load_triples(source, arguments))
        for side in arguments.sides:
            imbalance_rows.append({"data": get_source_label(source), "grid": f"{side} x {side}"})
            timing_rows.append(dict(imbalance_rows[-1]))
            for name, layout in layouts.items():
                plan, timing_rows[-1][name] = time_call(replace(layout, grid=(side, side)).plan, ratings)
                block_sizes = plan.block_sizes
                imbalance_rows[-1][name] = float(block_sizes.max() / block_sizes.min()) if block_sizes.all() else None
    report.add_table(TITLE, imbalance_rows)
    report.add_table("Planning time in seconds, without ordering", timing_rows)
    report.plot_bars(TITLE, ["data", "grid"], list(layouts))
