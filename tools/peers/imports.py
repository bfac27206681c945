"""Imports optional peer libraries, and exits with an installation hint if one is missing."""

from importlib import import_module
from typing import Any


def import_peer(module_name: str) -> Any:
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error.name} is not installed; see docs/benchmarks.md") from None
