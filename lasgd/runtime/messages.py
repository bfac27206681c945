"""Builds messages that are safe to print, and that carry option names as data for the command line to show as flags."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from string.templatelib import Template, convert
from typing import NamedTuple

_PACKAGE_PREFIX = f"{Path(__file__).parent.parent}{os.sep}"


class Option(NamedTuple):
    """An option in a message: `sep=` without a value, `header=False` with one, or `sep` alone if `bare`."""

    name: str
    value: object = None
    bare: bool = False

    def __str__(self) -> str:
        if self.bare:
            return self.name
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class OptionMessage(Exception):
    """Takes a template string, which may interpolate an `Option`, a list of them, a template or another message."""

    def __init__(self, message: Template | str) -> None:
        self.parts = tuple(_iterate_parts(message))
        super().__init__(render_message(self, str))


class OptionError(OptionMessage, ValueError):
    """A `ValueError` that names options."""


class OptionTypeError(OptionMessage, TypeError):
    """A `TypeError` that names options."""


class OptionWarning(OptionMessage, UserWarning):
    """A `UserWarning` that names options."""


def _iterate_parts(value: object, format_spec: str = "") -> Iterator[str | Option]:
    match value:
        case Option():
            yield value
        case [Option() as first, *others]:
            yield first
            for option in others:
                yield " and "
                yield from _iterate_parts(option)
        case OptionMessage():
            yield from value.parts
        case Template():
            for fragment in value:
                if isinstance(fragment, str):
                    yield fragment
                else:
                    yield from _iterate_parts(convert(fragment.value, fragment.conversion), fragment.format_spec)
        case _:
            yield format(value, format_spec)


def render_message(message: OptionMessage, format_option: Callable[[Option], str]) -> str:
    return escape_text("".join(part if isinstance(part, str) else format_option(part) for part in message.parts))


def escape_text(value: object) -> str:
    """Returns `str(value)` with unprintable characters escaped as in `repr`, so that it cannot control a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(value))


def warn_caller(message: Template | str) -> None:
    """Issues an `OptionWarning` that points at the first stack frame outside this package."""
    warnings.warn(OptionWarning(message), skip_file_prefixes=(_PACKAGE_PREFIX,))
