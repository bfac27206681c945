"""The command line's arguments. It imports nothing heavy, so that `--help` is fast."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from lasgd import __version__
from lasgd.registry import TRAINERS
from lasgd.runtime.messages import escape_text
lazy from lasgd.io.paths import expand_paths

USAGE_ERROR_STATUS = 2
AUTO_METHOD = "auto"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR_STATUS, f"lasgd: error: {escape_text(message)} (see {self.prog} --help)\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lasgd", description="Factorize a sparse matrix of ratings, and recommend from it.")
    parser.add_argument("--version", action="version", version=f"lasgd {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.add_argument("--threads", type=_parse_count, metavar="N", help="default: one for each usable core")
        # These are the values for a command that lacks the flag.
        command.set_defaults(parser=command, quiet=False, decimal=None, value=None, time=None, min_value=None)
        command.set_defaults(event_weights=None)
        return command

    add_command("demo", "train on generated ratings, and show the speed and the accuracy")

    fit = add_command("fit", "train a model on a file of ratings")
    fit.add_argument("file", nargs="+", help="a file of ratings, several shards, or a pattern for them")
    fit.add_argument("-o", "--output", metavar="MODEL", help="where to save the model")
    fit.add_argument("--test", metavar="FRACTION|FILE", help="the test ratings: a fraction to hold out, or a file")
    fit.add_argument(
        "--split", metavar="METHOD", help="how a fraction is held out: random, user or time; default: random"
    )
    fit.add_argument("--start", metavar="MODEL", help="a model to continue training from")
    fit.add_argument("--checkpoint", metavar="FILE", help="written after each epoch; the same command resumes from it")
    fit.add_argument("--plot", metavar="FILE", help="plot the error of each epoch, to a .png, .svg or .pdf")
    fit.add_argument("--mpi", action="store_true", help="under mpiexec: the ranks share the files and the training")
    fit.add_argument(
        "--no-seen", action="store_const", const=True, help="leave each user's list of items out of the model"
    )
    fit.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no notes")
    _add_training_arguments(fit)
    _add_ranking_arguments(fit)
    _add_layout_arguments(fit)
    _add_reading_arguments(fit, with_values=True)

    predict = add_command("predict", "predict the rating of each (user, item) pair in a file")
    predict.add_argument("model")
    predict.add_argument("file")
    _add_output_arguments(predict)
    _add_reading_arguments(predict, with_values=False)

    recommend = add_command("recommend", "list the best items that users do not have yet")
    _add_list_arguments(recommend, "USER", "every user with ratings")
    recommend.add_argument("--allow", metavar="FILE", help="recommend only these items, one id on each line")
    recommend.add_argument("--exclude", metavar="FILE", help="never recommend these")
    recommend.add_argument("--include-seen", action="store_true", help="also recommend what a user already has")

    similar = add_command("similar", "list the items, or the users, most similar to given ones")
    _add_list_arguments(similar, "ID", "every item, or every user")
    similar.add_argument("--users", action="store_true", help="the ids are users, not items")

    evaluate = add_command("evaluate", "report how well a model predicts or ranks a file of ratings")
    evaluate.add_argument("model")
    evaluate.add_argument("file")
    _add_ranking_arguments(evaluate)
    _add_reading_arguments(evaluate, with_values=True)

    add = add_command("add", "fold users or items into a model, without training it again")
    add.add_argument("model")
    add.add_argument("file", help="all the ratings of each user to add or refresh")
    add.add_argument("-o", "--output", metavar="MODEL", required=True, help="where to save the new model")
    add.add_argument("--items", action="store_true", help="fold in the file's items, not its users")
    _add_reading_arguments(add, with_values=True)

    convert = add_command("convert", "convert a model to or from LIBMF's text format")
    convert.add_argument("model")
    convert.add_argument("-o", "--output", metavar="FILE", required=True)
    convert.add_argument("--by-position", action="store_true", help="number LIBMF's rows by position, not by id")

    info = add_command("info", "describe this machine's configuration, a model or a file of ratings")
    info.add_argument("file", nargs="?", help="a model or ratings; without it, the machine")
    _add_reading_arguments(info, with_values=True)
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Ids may follow flags, which argparse supports only in a parser without subcommands."""
    tokens = list(sys.argv[1:] if argv is None else argv)
    command = _build_parser().parse_known_args(tokens)[0]
    arguments: argparse.Namespace = command.parser.parse_intermixed_args(
        tokens[1:], argparse.Namespace(command=tokens[0])
    )
    return arguments


def list_input_paths(arguments: argparse.Namespace) -> list[str]:
    """The paths that the command reads, with patterns expanded. A `--test` fraction is a path that does not exist."""
    values = (getattr(arguments, name, None) for name in ("file", "model", "start", "test", "allow", "exclude"))
    return [path for value in values if value for path in expand_paths(value)]


def get_flags(parser: argparse.ArgumentParser) -> set[str]:
    return {flag for action in parser._actions for flag in action.option_strings}


def get_trainer_option_names(parser: argparse.ArgumentParser) -> list[str]:
    """The arguments of `lasgd fit` that configure a trainer or its layout."""
    groups = (group for group in parser._action_groups if group.title in ("training", "layout"))
    names = (action.dest for group in groups for action in group._group_actions)
    return [name for name in names if name != "method"]


def _add_training_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "training", "With auto, a flag that recommender lacks selects a method that has it."
    )
    group.add_argument(
        "--method",
        choices=[AUTO_METHOD, *TRAINERS],
        default=AUTO_METHOD,
        help="default: auto, which is recommender for lists, and sgd to predict any ratings",
    )
    group.add_argument(
        "--textbook", action="store_const", const=True, help="use the paper's plain rule, with sgd or als"
    )
    group.add_argument(
        "--factors", type=int, metavar="N", help="default: 32 for sgd and als, 64 for implicit, else from the data"
    )
    group.add_argument(
        "--epochs", type=int, metavar="N", help="default: 20 for sgd, 15 for als, 10 for implicit, 7 for recommender"
    )
    group.add_argument("--regularization", type=float, metavar="X", help="default: from the data")
    group.add_argument("--patience", type=int, metavar="N", help="stop after N epochs without a better test metric")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="for the fit and the test split; default: 0")
    group.add_argument("--learning-rate", type=float, metavar="X", help="sgd; default: chosen from the epochs")
    group.add_argument(
        "--solver", metavar="NAME", help="cholesky, the default for als, or cg, the default for implicit"
    )
    group.add_argument("--cg-steps", type=int, metavar="N", help="default: 3 for als, 2 for implicit")
    group.add_argument("--tolerance", type=float, metavar="X", help="als, implicit: stop at this relative change")
    group.add_argument("--alpha", type=float, metavar="X", help="implicit: an event's weight; default: from the data")
    group.add_argument("--scaling", metavar="NAME", help="implicit: log (default) or linear weighting of counts")
    group.add_argument("--neighbors", type=int, metavar="N", help="recommender, item-item: related items for each item")
    group.add_argument("--degree-regularization", type=float, metavar="X", help="item-item: the penalty per event")
    group.add_argument("--values", metavar="NAME", help="recommender, item-item: auto, ratings or counts")
    group.add_argument(
        "--use-times",
        action=argparse.BooleanOptionalAction,
        help="recommender: predict what comes after the latest event",
    )
    group.add_argument("--half-life", type=float, metavar="X", help="recommender: as a fraction of the events")
    group.add_argument(
        "--weights", type=_parse_weights, metavar="NAME=X,...", help="recommender: fix the blend, and skip its search"
    )


def _add_ranking_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "ranking", "Reported unless the model only fits ratings, and always if one of these is given."
    )
    group.add_argument("-n", type=_parse_count, metavar="N", help="the length of the lists; default: 20")
    group.add_argument("--min-value", type=float, metavar="X", help="the minimum test rating that is relevant")


def _add_list_arguments(parser: argparse.ArgumentParser, id_metavar: str, all_description: str) -> None:
    parser.add_argument("model")
    parser.add_argument("ids", nargs="*", metavar=id_metavar)
    parser.add_argument("--all", action="store_true", help=f"for {all_description}")
    parser.add_argument("-n", type=_parse_count, default=10, metavar="N", help="the length of each list; default: 10")
    _add_output_arguments(parser)


def _add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="CSV or .parquet, compressed if named so; default: standard output"
    )
    parser.add_argument("--exact", action="store_true", help="do not escape ids that look like formulas")


def _add_layout_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("layout", "For studying the memory layout of sgd; the defaults are the fastest.")
    group.add_argument("--schedule", metavar="NAME", help="async, sync, free, dynamic, hogwild or locks")
    group.add_argument("--grid", type=int, nargs=2, metavar=("ROWS", "COLUMNS"), help="the numbers of parts")
    group.add_argument("--partition", metavar="NAME", help="auto, random, independent, rows_first or columns_first")
    group.add_argument("--sequence", metavar="NAME", help="by_row or shuffled")
    group.add_argument("--order", metavar="NAME", help="auto, lasgd or none")
    group.add_argument("--contiguous", action=argparse.BooleanOptionalAction, help="keep each part together in memory")
    group.add_argument("--interleave", action=argparse.BooleanOptionalAction, help="separate dependent updates")
    group.add_argument("--cache-bytes", type=int, metavar="N", help="the cache size that the lasgd order assumes")
    group.add_argument("--dram-row-bytes", type=int, metavar="N", help="the DRAM row size that it assumes")
    group.add_argument("--score-weights", type=int, nargs=3, metavar="N", help="cached, in the DRAM row, first seen")


def _add_reading_arguments(parser: argparse.ArgumentParser, with_values: bool) -> None:
    group = parser.add_argument_group("reading", "Each is detected from the file unless it is given.")
    for role in ("user", "item", "value", "time") if with_values else ("user", "item"):
        group.add_argument(
            f"--{role}", type=_parse_column, metavar="COLUMN", help="a column name, or a position from 0"
        )
    group.add_argument("--format", default="auto", metavar="NAME", help="auto, wide or adjacency; default: auto")
    _add_negation(group, "--no-user", "user", "with --format wide: there is no user column, so number the rows")
    group.add_argument("--missing-value", type=float, metavar="X", help='the value that means "not rated"')
    _add_negation(group, "--no-missing-value", "missing_value", "every number is a rating, even -1 or 99")
    group.add_argument("--sep", type=lambda text: text.replace("\\t", "\t"), help='such as ";" or "\\t"')
    group.add_argument("--encoding", default="utf-8", help="default: utf-8")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    group.add_argument("--comments", action=argparse.BooleanOptionalAction, help="whether # starts a comment line")
    if with_values:
        group.add_argument(
            "--event-weights",
            type=_parse_weights,
            metavar="TYPE=X,...",
            help="the value of each event type, such as view=1,addtocart=4",
        )
        _add_negation(group, "--no-values", "value", "ignore the values: each row is one event")
        _add_negation(group, "--no-time", "time", "ignore the times")
        group.add_argument("--decimal", metavar="MARK", help='"." or ","')
        group.add_argument("--duplicates", metavar="POLICY", help="last, first, sum, mean, max or error")


def _add_negation(group: argparse._ArgumentGroup, flag: str, option: str, summary: str) -> None:
    group.add_argument(flag, action="store_const", const=False, dest=option, help=summary)


def _parse_column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _parse_weights(text: str) -> dict[str, float]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    with suppress(ValueError):
        weights = {name.strip(): float(weight) for name, _, weight in pairs}
        if len(weights) == len(pairs) and "" not in weights:
            return weights
    raise argparse.ArgumentTypeError(f"must give each name one weight, as in NAME=1,OTHER=4, got {text!r}")


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be an integer of at least 1, got {text!r}")
    return int(text)
