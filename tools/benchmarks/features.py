"""Times every public feature, in Python and on the command line, against its fastest peer or a lower bound.

The speedup is the peer's time divided by lasgd's, and the table is sorted with the lowest speedup first. Top-k lists
are timed per query.
"""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.jobs import commands, data, queries, training
from benchmarks.jobs.job import Job, Workload
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_triples
from harness.report import Report, Row

TITLE = "Seconds, sorted with the worst ratio first"
DEFAULT_DATA = ["amazon_movies:1000", "movielens_latest:100000", "amazon_books", "yahoo_music", "netflix"]

# The job groups that run once for each input.
_GROUPS: dict[str, Callable[[Workload], Iterator[Job]]] = {
    "start": commands.create_startup_jobs,
    "reading": data.create_reading_jobs,
    "building": data.create_construction_jobs,
    "plan": training.create_planning_jobs,
    "defaults": training.create_default_fit_jobs,
    "libmf-files": queries.create_libmf_file_jobs,
    "fit-commands": commands.create_fit_command_jobs,
    "commands": commands.create_model_command_jobs,
}
# The job groups that run once for each input and each value of --factors.
_GROUPS_WITH_FACTORS: dict[str, Callable[[Workload, int], Iterator[Job]]] = {
    "sgd": training.create_sgd_jobs,
    "als": training.create_exact_als_jobs,
    "als-cg": training.create_cg_als_jobs,
    "implicit": training.create_implicit_als_jobs,
    "predicting": queries.create_prediction_jobs,
    "recommending": queries.create_recommendation_jobs,
}


def create_jobs(source: str, arguments: argparse.Namespace) -> Iterator[tuple[Row, Job]]:
    """Yield each selected job on `source`, with the columns that identify it in the table."""
    with tempfile.TemporaryDirectory() as directory:
        workload = Workload(load_triples(source, arguments), arguments.threads, Path(directory), arguments.jobs)
        for group in arguments.groups:
            for factors in [None] if group in _GROUPS else arguments.factors:
                jobs = _GROUPS[group](workload) if factors is None else _GROUPS_WITH_FACTORS[group](workload, factors)
                for job in jobs:
                    if workload.is_selected(job.name):
                        yield {"data": get_source_label(source), "job": job.name, "factors": factors}, job
                    # A large job's arrays must be freed before the next job allocates its own.
                    del job


def compare_with_peers(source: str, arguments: argparse.Namespace) -> Iterator[Row]:
    for labels, job in create_jobs(source, arguments):
        comparison = job.compare_with_peers(arguments.repetitions, arguments.timeout)
        yield labels | {
            "lasgd seconds": comparison.lasgd_seconds,
            "peer": f"lower bound: {comparison.peer_name}" if job.is_lower_bound else comparison.peer_name,
            "peer seconds": comparison.peer_seconds,
            "speedup": comparison.speedup,
        }
        del job


def measure_growth(source: str, arguments: argparse.Namespace) -> Iterator[Row]:
    """Compare lasgd's minimum time for each job on the twin `source` with that on a twin of a tenth of its size."""

    def measure_at_scale(scale: float) -> Iterator[tuple[Row, float]]:
        for labels, job in create_jobs(source, argparse.Namespace(**vars(arguments) | {"scale": scale})):
            yield labels, min(job.measure_lasgd() for _ in range(arguments.repetitions)) / job.query_count
            del job

    small_seconds_by_job = {
        (labels["job"], labels["factors"]): seconds for labels, seconds in measure_at_scale(arguments.scale / 10)
    }
    for labels, seconds in measure_at_scale(arguments.scale):
        if (small_seconds := small_seconds_by_job.get((labels["job"], labels["factors"]))) is not None:
            yield labels | {
                "seconds": seconds,
                "seconds at 10% scale": small_seconds,
                "growth": seconds / small_seconds,
            }


def main() -> None:
    parser, groups = create_parser(__doc__, DEFAULT_DATA), [*_GROUPS, *_GROUPS_WITH_FACTORS]
    parser.add_argument("--factors", type=int, nargs="+", default=[8, 20, 50, 100, 200])
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups, metavar="GROUP", help=", ".join(groups))
    parser.add_argument("--jobs", default="", metavar="REGEX", help="run only the jobs whose name matches")
    parser.add_argument(
        "--patience",
        dest="timeout",
        type=float,
        default=10,
        metavar="SECONDS",
        help="the timeout after which a job begins no further repetition",
    )
    parser.add_argument(
        "--growth", action="store_true", help="compare lasgd's minimum time with that at 10%% scale, not with the peers"
    )
    parser.set_defaults(seed=7, repetitions=3)
    arguments = parse_arguments(parser)
    report, rows = Report(arguments), []
    measure_rows, ratio_column = (measure_growth, "growth") if arguments.growth else (compare_with_peers, "speedup")
    # Evaluation warns about unknown users, who have most of the test ratings of a sparse twin.
    warnings.simplefilter("ignore")
    for source in arguments.data:
        for row in measure_rows(source, arguments):
            cells = (f"{cell:.3g}" if type(cell) is float else cell for cell in row.values())
            print(*cells, sep=" | ", file=sys.stderr)
            rows.append(row)
    report.add_table(TITLE, sorted(rows, key=lambda row: row[ratio_column], reverse=arguments.growth))
    report.plot_bars(TITLE, ["data", "job", "factors"], [ratio_column])
