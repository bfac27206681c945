"""Reports the size of a matrix and the degrees of its rows and columns (Gülcan, Table 6.1 and Figure 6.2)."""

import numpy as np

import lasgd
from harness.arguments import create_parser, parse_arguments
from harness.data import compute_degrees, get_source_label, load_triples
from harness.report import Report, Row
from thesis.settings import DEFAULT_DATA


def main() -> None:
    arguments = parse_arguments(create_parser(__doc__, DEFAULT_DATA))
    report, rows, histograms = Report(arguments), [], []
    for source in arguments.data:
        ratings = lasgd.Ratings(*load_triples(source, arguments))
        degrees_by_axis = dict(zip(("row", "column"), compute_degrees(ratings), strict=True))
        row: Row = {"data": get_source_label(source), "rows": ratings.shape[0], "columns": ratings.shape[1]}
        row |= {"ratings": len(ratings), "density": f"{len(ratings) / ratings.shape[0] / ratings.shape[1]:.1e}"}
        for axis, degrees in degrees_by_axis.items():
            row |= {f"{axis} min": int(degrees.min()), f"{axis} max": int(degrees.max())}
            row |= {f"{axis} mean": float(degrees.mean()), f"{axis} cv": float(degrees.std() / degrees.mean())}
        rows.append(row)
        histograms.append({axis: np.unique(degrees, return_counts=True) for axis, degrees in degrees_by_axis.items()})
    report.add_table("Degrees", rows)

    if arguments.plot:
        with report.open_figure(len(rows)) as panels:
            for axes, row, histogram in zip(panels, rows, histograms, strict=True):
                for axis, (degrees, counts) in histogram.items():
                    axes.loglog(degrees, counts, ".", markersize=3, label=f"{axis}s")
                axes.set(title=row["data"], xlabel="degree", ylabel="count")
                axes.legend()
