"""Imports optional dependencies, with an error that names the extra that installs them."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this feature requires {error.name}, from the {extra} extra; "
            f'run pip install ".[{extra}]" in the lasgd source directory'
        ) from None
