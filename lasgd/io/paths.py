"""Expands paths and patterns to files, and detects a file that is named twice."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lasgd.runtime.files import FilePath
from lasgd.runtime.messages import escape_text


def expand_paths(path: FilePath | Iterable[FilePath]) -> list[str]:
    """Returns the files of one or more paths or glob patterns: a list in its order, and a pattern in name order."""
    paths = []
    for path_like in [path] if isinstance(path, str | os.PathLike) else path:
        pattern = os.fspath(path_like)
        # A pattern without matches is kept, so that opening it raises FileNotFoundError.
        paths += [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207
    if not paths:
        raise ValueError("the list of files is empty")
    return paths


def find_common_parent(paths: Sequence[str]) -> Path | None:
    """Returns the deepest directory that contains all of several `paths`, or None for a single path."""
    return Path(os.path.commonpath([Path(path).absolute() for path in paths])) if len(paths) > 1 else None


def find_overlap(paths: Iterable[str]) -> tuple[str, str] | None:
    """Two of `paths` that are the same file under any names, or a directory and a file inside it."""
    names: dict[tuple[int, int], str] = {}
    existing = [path for path in paths if Path(path).exists()]
    for path in existing:
        if (identity := _get_identity(Path(path))) in names:
            return names[identity], path
        names[identity] = path
    for path in existing if any(Path(path).is_dir() for path in existing) else ():
        for parent in Path(path).resolve().parents:
            if (identity := _get_identity(parent)) in names:
                return names[identity], path
    return None


def check_distinct(paths: Sequence[str]) -> None:
    if len(paths) > 1 and (overlap := find_overlap(paths)):
        raise ValueError(escape_text(f"{overlap[1]} would be read twice, as it is also given by {overlap[0]}"))


def _get_identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
