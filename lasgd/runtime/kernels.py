"""Selects among the builds of a kernel, of which there is one per instruction set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from lasgd.runtime._machine import get_supported_instruction_sets

_INSTRUCTION_SET_OVERRIDE: ContextVar[str | None] = ContextVar("instruction set", default=None)


def get_instruction_set() -> str:
    """Returns the widest supported instruction set, unless LASGD_KERNEL or `use_instruction_set` overrides it."""
    return _INSTRUCTION_SET_OVERRIDE.get() or _get_default_instruction_set()


@contextmanager
def use_instruction_set(name: str) -> Iterator[None]:
    """Selects the instruction set `name` for the current thread. The processor must support it."""
    token = _INSTRUCTION_SET_OVERRIDE.set(name)
    try:
        yield
    finally:
        _INSTRUCTION_SET_OVERRIDE.reset(token)


class KernelModule:
    """A proxy that forwards attribute access to the build of a module for the current instruction set."""

    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_kernel(self._module_name, get_instruction_set()), name)


@cache
def import_kernel(module_name: str, instruction_set: str) -> ModuleType:
    return import_module(f"{module_name}_{instruction_set}")


@cache
def _get_default_instruction_set() -> str:
    supported = get_supported_instruction_sets()
    selected = os.environ.get("LASGD_KERNEL") or supported[-1]
    if selected not in supported:
        raise ValueError(f"LASGD_KERNEL is {selected!r}, but this processor supports only: {', '.join(supported)}")
    return selected
