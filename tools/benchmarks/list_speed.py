"""Times Recommender and ItemItem against implicit and dense EASE, and measures the peak memory of a Recommender fit.

The programs are interleaved, and have equal thread counts. Twins are read as events. The jobs are:

  fit-gowalla, fit-twin              a default Recommender fit, including its search, and implicit's default ALS fit
  item-item                          a default ItemItem fit on citeulike-a, and one fit of dense EASE
  recommend-gowalla, recommend-twin  the top 10 for many users, each library with its own default model
  memory                             the peak resident memory of a new process that loads the events and fits them
"""

import argparse
from functools import partial

from threadpoolctl import threadpool_limits

import lasgd
from benchmarks.jobs.job import Job
from benchmarks.jobs.queries import create_top_ten_jobs
from benchmarks.list_splits import load_published_split, load_random_split
from benchmarks.memory import measure_in_new_process
from benchmarks.public_data import add_directory_argument
from harness.arguments import add_twin_arguments, create_parser, parse_arguments
from harness.data import Triples, get_source_label, load_triples
from harness.memory import read_peak_resident_bytes
from harness.report import Report, Row
from harness.timing import measure_seconds
from peers import ease, implicit
from peers.matrices import convert_to_csr_matrix

TITLE, MEMORY_TITLE = "Seconds", "Peak memory of a Recommender fit"
JOB_NAMES = ("fit-gowalla", "fit-twin", "item-item", "recommend-gowalla", "recommend-twin", "memory")
# The time of EASE does not depend on its penalty.
_EASE_PENALTY = 50


def load_events(job_name: str, arguments: argparse.Namespace) -> tuple[str, lasgd.Ratings]:
    """Return the label and the training events of the input of `job_name`."""
    if job_name == "item-item":
        return "citeulike-a", load_random_split(arguments.directory, "citeulike-a").train
    if job_name.endswith("gowalla"):
        return "gowalla", load_published_split(arguments.directory, "gowalla").train
    return get_source_label("movielens_20m"), lasgd.Ratings(*load_triples("movielens_20m", arguments)[:2])


def create_job(job_name: str, events: lasgd.Ratings, threads: int) -> Job:
    matrix = convert_to_csr_matrix(events)
    if job_name == "item-item":
        fit_ease = threadpool_limits.wrap(threads, "blas")(partial(ease.fit_weights, matrix, _EASE_PENALTY))
        return Job.from_actions("ItemItem fit", lambda: lasgd.ItemItem().fit(events), {"dense EASE": fit_ease})
    fit_lasgd, fit_peer = partial(lasgd.Recommender().fit, events), partial(implicit.fit_model, matrix, threads)
    if job_name.startswith("fit"):
        return Job.from_actions("Recommender fit", fit_lasgd, {"implicit": fit_peer})
    return next(create_top_ten_jobs(fit_lasgd(), events, threads, fit_peer()[0]))


def measure_speed(job_name: str, arguments: argparse.Namespace) -> Row:
    label, events = load_events(job_name, arguments)
    job = create_job(job_name, events, arguments.threads)
    comparison = job.compare_with_peers(arguments.repetitions)
    return {
        "data": label,
        "events": len(events),
        "job": job.name,
        "queries": job.query_count if job_name.startswith("recommend") else None,
        "lasgd seconds": comparison.lasgd_seconds * job.query_count,
        "peer": comparison.peer_name,
        "peer seconds": comparison.peer_seconds * job.query_count,
        "speedup": comparison.speedup,
    }


def measure_fit_memory(triples: Triples) -> Row:
    """Fit the pairs of `triples`, and return the peak memory of this whole process."""
    events = lasgd.Ratings(*triples[:2])
    seconds = measure_seconds(partial(lasgd.Recommender().fit, events))
    gigabytes = read_peak_resident_bytes() / 1e9
    return {"events": len(events), "items": events.shape[1], "seconds": seconds, "peak GB": gigabytes}


def main() -> None:
    parser = create_parser(__doc__)
    add_directory_argument(parser)
    add_twin_arguments(parser, default_scale=0.4)
    parser.add_argument("--jobs", nargs="+", default=JOB_NAMES, choices=JOB_NAMES, help="default: all")
    parser.add_argument("--memory-scale", type=float, default=1.0, help="replaces --scale for the job memory")
    arguments = parse_arguments(parser)
    report = Report(arguments)
    if rows := [measure_speed(name, arguments) for name in arguments.jobs if name != "memory"]:
        report.add_table(TITLE, rows)
    if "memory" in arguments.jobs:
        arguments.scale = arguments.memory_scale
        row = measure_in_new_process(measure_fit_memory, load_triples("amazon_books", arguments))
        report.add_table(MEMORY_TITLE, [{"data": get_source_label("amazon_books")} | row])
    if rows:
        report.plot_bars(TITLE, ["data", "job"], ["speedup"])
    else:
        report.plot_bars(MEMORY_TITLE, ["data"], ["peak GB"])
