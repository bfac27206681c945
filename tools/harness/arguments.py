"""Defines the command-line arguments that every tool accepts."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import lasgd
from harness.report import check_output_paths
from lasgd.runtime.threads import get_default_thread_count


def create_parser(description: str | None, default_data: Sequence[str] = ()) -> argparse.ArgumentParser:
    """Create a parser of the common arguments. With `default_data`, it also accepts files and twins as input."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if default_data:
        twin_names = ", ".join(lasgd.datasets.SHAPES)
        parser.add_argument(
            "data", nargs="*", default=list(default_data), help=f"files, or twins as NAME[:RATINGS]: {twin_names}"
        )
        add_twin_arguments(parser)
    parser.add_argument("--quick", action="store_true", help="a smoke test with small inputs and one repetition")
    parser.add_argument(
        "--repeats", dest="repetitions", type=int, default=5, help="the number of repetitions of each measurement"
    )
    parser.add_argument("--threads", type=int, default=get_default_thread_count(), help="the number of threads")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the tables as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also plot the tables to a .png, .svg or .pdf file")
    return parser


def add_twin_arguments(parser: argparse.ArgumentParser, default_scale: float = 1.0) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the seed of the twins")
    parser.add_argument(
        "--scale", type=float, default=default_scale, help="a twin's size, as a fraction of the real set"
    )
    parser.add_argument("--cache", type=Path, metavar="DIRECTORY", help="store generated twins for the next run")


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the command line, and make `--threads` the default thread count of this process and its children."""
    arguments = parser.parse_args()
    if arguments.repetitions < 1:
        parser.error(f"--repeats must be at least 1, got {arguments.repetitions}")
    try:
        check_output_paths(arguments)
    except (OSError, ValueError, ImportError) as error:
        parser.error(str(error))
    if arguments.quick:
        arguments.repetitions = 1
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    return arguments
