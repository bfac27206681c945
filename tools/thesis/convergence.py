"""Measures the test RMSE after each epoch of sequential SGD and of LASGD on a T x T grid (Gülcan, Figure 7.4)."""

from dataclasses import replace

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_triples, split_triples
from harness.report import Report
from thesis.settings import DEFAULT_DATA, LASGD_LAYOUT, create_sequential_trainer


def main() -> None:
    parser = create_parser(__doc__, DEFAULT_DATA)
    parser.add_argument("--side", type=int, default=56, help="the grid's side length T; --threads does not affect RMSE")
    arguments = parse_arguments(parser)
    report, rows, curves = Report(arguments), [], {}
    for source in arguments.data:
        label = get_source_label(source)
        train, test = (lasgd.Ratings(*triples) for triples in split_triples(load_triples(source, arguments)))
        sequential = create_sequential_trainer(source, train)
        parallel = replace(sequential, layout=replace(LASGD_LAYOUT, grid=(arguments.side,) * 2), schedule="sync")
        sequential_curve, parallel_curve = (
            [epoch.validation_rmse or 0.0 for epoch in trainer.fit(train, validation=test).history]
            for trainer in (sequential, parallel)
        )
        curves[label] = {"sequential SGD": sequential_curve, "LASGD": parallel_curve}
        differences = [abs(first - second) for first, second in zip(sequential_curve, parallel_curve, strict=True)]
        rows.append(
            {
                "data": label,
                "epochs": len(sequential_curve),
                "sequential SGD": sequential_curve[-1],
                "LASGD": parallel_curve[-1],
                "maximum difference at any epoch": max(differences),
            }
        )
    report.add_table("Final test RMSE", rows, curves=curves)

    if arguments.plot:
        with report.open_figure(len(curves)) as panels:
            for axes, (label, curve_by_method) in zip(panels, curves.items(), strict=True):
                for (method, curve), line_style in zip(curve_by_method.items(), ("-", "--"), strict=True):
                    axes.plot(range(1, len(curve) + 1), curve, line_style, label=method)
                axes.set(title=label, xlabel="epoch", ylabel="test RMSE")
                axes.legend()
