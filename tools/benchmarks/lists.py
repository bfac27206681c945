"""Compares the top-20 lists of lasgd's default trainers with those of baselines, and of peers tuned on each test set.

The table "random" holds out a random fifth of the pairs, and "time" the last fifth of the events; both test a sample of
3,000 users. The table "published" tests all users on the splits of the LightGCN paper. Ratings are read as events.
docs/benchmarks.md lists the files that the directory must contain.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.list_methods import BASELINES, PEERS, TRAINER_NAMES, Evaluator
from benchmarks.list_splits import Split, load_published_split, load_random_split, load_time_split
from benchmarks.public_data import add_directory_argument
from harness.arguments import create_parser, parse_arguments
from harness.report import Report, Row

RATIO_COLUMN = "Recommender / best peer"
METHOD_NAMES = (*BASELINES, *PEERS, *TRAINER_NAMES)
_REPEATS_SUFFIX = "+repeats"


class Table(NamedTuple):
    title: str
    load_split: Callable[[Path, str], Split]
    set_names: Sequence[str]
    method_names: Sequence[str]
    metric_names: Sequence[str] = ("ndcg",)


def _load_time_split(directory: Path, name: str) -> Split:
    return load_time_split(directory, name.removesuffix(_REPEATS_SUFFIX), include_seen=name.endswith(_REPEATS_SUFFIX))


TABLES = {
    "random": Table(
        "NDCG@20, random split",
        load_random_split,
        ["ml-100k", "ml-1m", "steam", "amazon-digital-music", "retailrocket", "movietweetings-100k", "citeulike-a"],
        ["popularity", *PEERS, *TRAINER_NAMES],
    ),
    "published": Table(
        "Recall@20 and NDCG@20, published split",
        load_published_split,
        ["gowalla", "yelp2018"],
        TRAINER_NAMES,
        ["recall", "ndcg"],
    ),
    "time": Table(
        "NDCG@20, split by time",
        _load_time_split,
        ["online-retail", "online-retail+repeats", "movietweetings-100k", "amazon-digital-music", "ml-latest-small"],
        ["recent-popularity", "own-counts", *TRAINER_NAMES],
    ),
}


def measure_rows(table: Table, evaluator: Evaluator, arguments: argparse.Namespace) -> Iterator[Row]:
    """Yield a row for each selected data set and each metric, with a column for each selected method."""
    method_names = [name for name in table.method_names if name in arguments.methods]
    for set_name in table.set_names:
        if set_name not in arguments.sets or not method_names:
            continue
        split = table.load_split(arguments.directory, set_name)
        # A user's own counts are zero for every item that is new to the user.
        results = {
            name: evaluator.evaluate_method(name, split)
            for name in method_names
            if name != "own-counts" or split.include_seen
        }
        for metric in table.metric_names:
            labels = {"data": set_name, "metric": metric, "users": len(split.test_users)}
            yield labels | {name: getattr(results.get(name), metric, None) for name in method_names}


def add_peer_ratios(rows: list[Row]) -> list[Row]:
    """Return `rows` with the ratio of Recommender to the best peer, and its mean, if they have those columns."""
    peer_names = PEERS.keys() & rows[0]
    if not peer_names or "Recommender" not in rows[0]:
        return rows
    rows = [row | {RATIO_COLUMN: row["Recommender"] / max(row[name] for name in peer_names)} for row in rows]
    return [*rows, {"data": "mean", RATIO_COLUMN: fmean(row[RATIO_COLUMN] for row in rows)}]


def main() -> None:
    parser = create_parser(__doc__)
    add_directory_argument(parser)
    set_names = list(dict.fromkeys(name for table in TABLES.values() for name in table.set_names))
    for flag, choices in (("--tables", list(TABLES)), ("--sets", set_names), ("--methods", METHOD_NAMES)):
        parser.add_argument(flag, nargs="+", default=choices, choices=choices, help="default: all")
    parser.add_argument("--peer-cache", type=Path, metavar="FILE", help="store the peers' results for the next run")
    arguments = parse_arguments(parser)
    try:
        evaluator = Evaluator(arguments.threads, arguments.peer_cache, 1 if arguments.quick else None)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    report = Report(arguments)
    for table in (TABLES[name] for name in arguments.tables):
        if rows := list(measure_rows(table, evaluator, arguments)):
            report.add_table(table.title, add_peer_ratios(rows))
    if not report.tables:
        parser.error("no table in --tables has both a data set in --sets and a method in --methods")
    title, rows = next(iter(report.tables.items()))
    report.plot_bars(title, ["data"], [name for name in rows[0] if name in METHOD_NAMES])
