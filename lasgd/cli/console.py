"""Prints notes and tables of results."""

import sys
from collections.abc import Mapping

from lasgd.runtime.messages import escape_text


def print_note(message: str) -> None:
    print(escape_text(message), file=sys.stderr)


def format_sizes(sizes: Mapping[str, int]) -> str:
    return " and ".join(f"{size} {name}" for name, size in sizes.items())


def print_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name:<{width}}  {escape_text(value)}")
