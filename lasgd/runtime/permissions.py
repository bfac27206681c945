"""Limits the permissions of output files to those of the input files that they derive from."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

# The distinct (mode, group id) pairs of the inputs.
_INPUT_PERMISSIONS: ContextVar[frozenset[tuple[int, int]]] = ContextVar("input permissions", default=frozenset())


@contextmanager
def inherit_permissions(input_paths: Iterable[str]) -> Iterator[None]:
    """In the block, `open_atomic` grants no permission that one of `input_paths`, or a file below it, withholds."""
    token = _INPUT_PERMISSIONS.set(frozenset(_iterate_permissions(map(Path, input_paths))))
    try:
        yield
    finally:
        _INPUT_PERMISSIONS.reset(token)


def compute_permission_mask(directory: Path) -> int:
    """Returns the permission bits that a new file in `directory` may have. Its owner may always read it."""
    status, mask = directory.stat(), 0o777
    output_group = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
    for mode, group in _INPUT_PERMISSIONS.get():
        mask &= mode
        if group != output_group:
            # A user may be in either group without being in the other, so both classes get what both had.
            common_bits = mode >> 3 & mode & stat.S_IRWXO
            mask &= stat.S_IRWXU | common_bits << 3 | common_bits
    return mask | stat.S_IRUSR


def _iterate_permissions(paths: Iterable[Path]) -> Iterator[tuple[int, int]]:
    for path in paths:
        # The reader reports an input that cannot be accessed.
        with suppress(OSError):
            status = path.stat()
            yield status.st_mode, status.st_gid
            if path.is_dir():
                yield from _iterate_permissions(path.iterdir())
            # With an access control list, the group bits are its mask, and the group itself may have no access.
            if "system.posix_acl_access" in os.listxattr(path):
                yield stat.S_IRWXU, status.st_gid
