"""Describes the types of file that lasgd writes: how each is recognized, and how its name selects a codec."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, Self
lazy import bz2
lazy import lzma
lazy import zipfile
lazy from compression import zstd

lazy from isal import igzip

from lasgd.runtime.messages import OptionError

type _Mode = Literal["r", "w"]

_SIGNATURE_BYTES = 1 << 10
# These suffixes promise a codec or a container that lasgd neither writes nor reads.
_UNSUPPORTED_SUFFIX_PATTERN = re.compile(r"\.(7z|br|bzip2|gzip|lz4?|lzma|rar|snappy|tar(\.\w+)?|t[bgx]z2?|z|zstd)$")


class FileType(NamedTuple):
    """A type of output. An existing file is replaced only if `matches` accepts its decompressed content."""

    description: str  # such as "a lasgd model"
    matches: Callable[[BinaryIO], bool]
    is_zip_archive: bool = False  # an archive is read by offset, so it cannot be compressed

    @classmethod
    def from_signature(cls, description: str, pattern: bytes, *, is_zip_archive: bool = False) -> Self:
        """Returns the type of the files whose leading bytes match the regular expression `pattern`."""
        return cls(
            description,
            lambda stream: bool(re.match(pattern, stream.read(_SIGNATURE_BYTES), re.DOTALL)),
            is_zip_archive,
        )

    def check_suffix(self, path: Path) -> None:
        """Raises `ValueError` if the name of `path` promises a compression that `open_codec` would not apply."""
        if self.is_zip_archive:
            if path.suffix.lower() in CODECS.keys() - {".zip"}:
                raise OptionError(t"{path}: {self.description} cannot be compressed; remove the suffix {path.suffix}")
        elif match := _UNSUPPORTED_SUFFIX_PATTERN.search(path.name.lower()):
            raise OptionError(t"{path}: cannot write a {match[0]} file; to compress it, use one of {', '.join(CODECS)}")

    def open_codec(self, stream: BinaryIO, path: Path, mode: _Mode) -> AbstractContextManager[BinaryIO]:
        """Wraps `stream` in the codec that the suffix of `path` names, if any."""
        open_stream = None if self.is_zip_archive else CODECS.get(path.suffix.lower())
        return nullcontext(stream) if open_stream is None else open_stream(stream, mode, path.stem)

    def matches_file(self, path: Path) -> bool:
        """Returns whether `path` is a regular file of this type."""
        if path.is_file():
            # Each codec and parser raises its own errors for content of another type.
            with path.open("rb") as stream, suppress(Exception), self.open_codec(stream, path, "r") as content:
                return self.matches(content)
        return False


@contextmanager
def _open_zip_member(stream: BinaryIO, mode: _Mode, name: str) -> Iterator[Any]:
    with zipfile.ZipFile(stream, mode, zipfile.ZIP_DEFLATED) as archive:
        if mode == "r":
            # An archive with several members is not one that lasgd wrote, so the unpacking must fail.
            (name,) = archive.namelist()
        with archive.open(name, mode, force_zip64=mode == "w") as member:
            yield member


# Each takes a stream, a mode and the name of the content. The lambdas defer each import until a file has that suffix.
CODECS: dict[str, Callable[[BinaryIO, _Mode, str], Any]] = {
    # The defaults would store the name of the temporary file and the current time.
    ".gz": lambda stream, mode, _: igzip.IGzipFile("", mode, fileobj=stream, mtime=0),  # type: ignore[no-untyped-call]
    ".bz2": lambda stream, mode, _: bz2.BZ2File(stream, mode),
    ".xz": lambda stream, mode, _: lzma.LZMAFile(stream, mode),  # noqa: SIM115
    ".zst": lambda stream, mode, _: zstd.ZstdFile(stream, mode),
    ".zip": _open_zip_member,
}
