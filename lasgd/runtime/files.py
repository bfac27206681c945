"""Writes files atomically, so that a failure leaves the previous file intact, and never over a file of another type."""

import errno
import fcntl
import io
import os
import re
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NoReturn, override

from lasgd.runtime.file_types import FileType
from lasgd.runtime.permissions import compute_permission_mask

type FilePath = str | os.PathLike[str]

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_MAX_SYMBOLIC_LINKS = 40


class FileTypeError(FileExistsError, ValueError):
    """An output path names an existing file of another type."""


@contextmanager
def open_atomic(path: FilePath, file_type: FileType) -> Iterator[BinaryIO]:
    """Yields a stream whose content replaces `path` if the `with` block exits without an exception.

    The content is compressed if the suffix names a codec. A descriptor, a pipe or a device is written to directly.
    """
    check_writable(path, file_type)
    output: AbstractContextManager[BinaryIO]
    if (descriptor := find_descriptor(path)) is not None:
        # Opening the path again would truncate the file, and lose the descriptor's offset.
        output = io.BufferedWriter(_SequentialFile(descriptor, "w", closefd=False))
    elif _is_stream(Path(path)):
        output = io.BufferedWriter(_SequentialFile(path, "w"))
    else:
        output = _open_replacement(path)
    with output as stream, file_type.open_codec(stream, Path(path), "w") as content:
        yield content


def check_writable(path: FilePath, file_type: FileType) -> None:
    """Raises if `open_atomic` could not or must not write `path`, so that a long job can fail before it starts."""
    target, name = Path(path), os.fspath(path)
    directory = target.resolve().parent
    file_type.check_suffix(target)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a directory, expected a file path", name)
    if (descriptor := find_descriptor(path)) is not None:
        if not target.exists() or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "is not open for writing", name)
        return
    if _is_stream(target):
        return
    if not directory.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its directory does not exist", name)
    if not os.access(directory, os.W_OK):
        raise PermissionError(errno.EACCES, "its directory is not writable", name)
    if has_content(target) and not file_type.matches_file(target):
        message = f"exists and is not {file_type.description}; delete it, or choose another output"
        raise FileTypeError(errno.EEXIST, message, name)


def has_content(path: Path) -> bool:
    """Returns whether `path` exists and is not an empty regular file, such as `mktemp` creates."""
    return path.stat().st_size > 0 if path.is_file() else path.exists()


def find_descriptor(path: FilePath) -> int | None:
    """Returns the file descriptor of this process that `path` names, as /dev/stdout and /dev/fd/3 do."""
    link = Path(path)
    for _ in range(_MAX_SYMBOLIC_LINKS):
        link = link.parent.resolve() / link.name
        if match := re.fullmatch(rf"{_DESCRIPTOR_DIRECTORY.parent.resolve()}(?:/task/\d+)?/fd/(\d+)", str(link)):
            return int(match[1])
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


class _SequentialFile(io.FileIO):
    """Hides the file offset. `zipfile` would seek back to update a header, which append mode writes at the end."""

    @override
    def seekable(self) -> bool:
        return False

    @override
    def tell(self) -> NoReturn:
        raise io.UnsupportedOperation("tell")


@contextmanager
def _open_replacement(path: FilePath) -> Iterator[BinaryIO]:
    target = Path(path).resolve()
    temporary_path = target.with_name(f".lasgd-{secrets.token_hex(6)}.tmp")
    is_new = not target.exists()
    mode = (0o666 if is_new else target.stat().st_mode) & compute_permission_mask(target.parent)
    try:
        with _remove_on_exit(temporary_path):
            with open(_create_temporary_file(temporary_path, mode), "wb") as stream:
                if not is_new:
                    # The umask applies only to a new file.
                    os.fchmod(stream.fileno(), mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
                if not temporary_path.exists():
                    os.link(_DESCRIPTOR_DIRECTORY / str(stream.fileno()), temporary_path, follow_symlinks=True)
            temporary_path.replace(target)
    except OSError as error:
        if str(temporary_path) in (str(error.filename), str(error.filename2)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _create_temporary_file(path: Path, mode: int) -> int:
    """Returns a descriptor. If the file system allows it, the file has no name yet, so even SIGKILL leaves nothing."""
    if _DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, mode)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Removes `path` when the block exits, or when SIGTERM or SIGHUP would end the process without unwinding."""

    def remove_and_terminate(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only the main thread may set a handler, and one that the application has set is left alone.
    candidates = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    numbers = [number for number in candidates if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, remove_and_terminate)
        yield
    finally:
        path.unlink(missing_ok=True)
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
