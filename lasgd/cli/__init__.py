"""The `lasgd` command. Results go to standard output; progress, notes and errors go to standard error."""

import gc
import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache, partial
from importlib import import_module

from lasgd.cli.console import print_note
from lasgd.cli.parser import USAGE_ERROR_STATUS, get_flags, list_input_paths, parse_arguments
from lasgd.runtime.extras import MissingExtraError
from lasgd.runtime.messages import Option, OptionMessage, render_message
lazy from lasgd.runtime.files import find_descriptor
lazy from lasgd.runtime.permissions import inherit_permissions

_STDOUT_DESCRIPTOR = 1
_INTERRUPTED_STATUS, _BROKEN_PIPE_STATUS = 130, 141


def run_process() -> int:
    """Runs `main` in a process that does nothing else, with settings that shorten its start-up and exit."""
    # lasgd calls BLAS on one thread only, and idle BLAS threads would spin on the cores that it needs.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    if arguments.threads:
        # Every library that the command loads later reads this.
        os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    # Several fits of one command can issue the same warning.
    report = partial(_print_diagnostic, arguments.parser, cache(print_note))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            _run_command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would otherwise report an error when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS
    except KeyboardInterrupt:
        print_note("lasgd: interrupted")
        return _INTERRUPTED_STATUS
    except OSError as error:
        report("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, TypeError, MissingExtraError) as error:
        report("error", error)
    except MemoryError as error:
        report("error", f"out of memory ({error})")
    else:
        return 0
    return USAGE_ERROR_STATUS


def _run_command(arguments: Namespace) -> None:
    outputs = [path for name in ("output", "checkpoint", "plot") if (path := getattr(arguments, name, None))]
    # A report on standard output would corrupt a file that is written there.
    is_stdout_taken = _STDOUT_DESCRIPTOR in map(find_descriptor, outputs)
    with (
        redirect_stdout(sys.stderr if is_stdout_taken else sys.stdout),
        inherit_permissions(list_input_paths(arguments) if outputs else ()),
    ):
        import_module(f"lasgd.cli.{arguments.command}").run_command(arguments)


def _print_diagnostic(
    parser: ArgumentParser, print_line: Callable[[str], None], severity: str, message: object
) -> None:
    if isinstance(message, OptionMessage):
        message = render_message(message, partial(_format_as_flag, get_flags(parser)))
    print_line(f"lasgd: {severity}: {message}")


def _format_as_flag(flags: set[str], option: Option) -> str:
    """An option for which the command has no flag keeps its Python form."""
    name = option.name.replace("_", "-")
    if option.value is False:
        # `value=False` is `--no-values`.
        return next((flag for flag in (f"--no-{name}", f"--no-{name}s") if flag in flags), str(option))
    if f"--{name}" not in flags:
        return str(option)
    return f"--{name}" if option.value is None or option.value is True else f"--{name} {option.value!r}"
