"""Decompresses every stream of a file, up to a limit on the decompressed size."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
lazy import bz2
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

lazy from isal import igzip, isal_zlib

from lasgd.io.buffers import Content, allocate_buffer, read_process_memory_limit

# The output stays in cache until it is copied, and the input bounds the copy that follows the end of each stream.
_OUTPUT_CHUNK_BYTES = 1 << 18
_INPUT_CHUNK_BYTES = 1 << 16
_XZ_PADDING_PATTERN = re.compile(rb"(?:\0{4})*+")


def compute_size_limit() -> int:
    """Returns the maximum decompressed size. The window of a decompressor can take as much memory as its output."""
    return read_process_memory_limit() // 3


def check_decompressed_size(byte_count: int, size_limit: int) -> None:
    if byte_count > size_limit:
        raise ValueError(
            f"the decompressed size exceeds the limit of {size_limit / 1e6:,.0f} MB, which is a third of the memory "
            "that this process may use; split the data into smaller files"
        )


def decompress_content(content: Content, suffix: str) -> Content:
    size_limit = compute_size_limit()
    with _convert_errors(f"a {suffix} file"):
        buffer, size = allocate_buffer(4 * _OUTPUT_CHUNK_BYTES), 0
        for chunk in _CHUNK_ITERATORS[suffix](content):
            start, size = size, size + len(chunk)
            check_decompressed_size(size, size_limit)
            if size > len(buffer):
                buffer.resize(min(max(size, 2 * len(buffer)), size_limit))
            buffer[start:size] = chunk
    if not size:
        return b""
    buffer.resize(size)
    return buffer


def iterate_archive_chunks(content: Content, description: str) -> Iterator[tuple[str, bytes]]:
    """Yields the chunks of each member of a zip archive with its name. Verifies the checksums and the total size."""
    size_limit, size = compute_size_limit(), 0
    with _convert_errors(description), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_decompressed_size(sum(member.file_size for member in archive.infolist()), size_limit)
        for member in archive.infolist():
            # `zipfile` stops at the declared size, but another library that reads the archive may not.
            member.file_size = size_limit + 1
            for chunk in _iterate_file_chunks(archive.open(member)):
                size += len(chunk)
                check_decompressed_size(size, size_limit)
                yield member.filename, chunk


@contextmanager
def _convert_errors(description: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ValueError(f"cannot be read as {description}: there is not enough memory to decompress it") from None
    except _get_decompression_errors() as error:
        raise ValueError(f"cannot be read as {description}: {error}") from None


def _get_decompression_errors() -> tuple[Any, ...]:
    """Returns the errors that corrupt input raises. A constant would import every decompression library."""
    library_errors = (zlib.error, isal_zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
    return (OSError, EOFError, ValueError, RuntimeError, *library_errors)


def _iterate_file_chunks(stream: Any) -> Iterator[bytes]:
    with stream:
        yield from iter(partial(stream.read, _OUTPUT_CHUNK_BYTES), b"")


def _iterate_stream_chunks(
    content: Content, create_decompressor: Callable[[], Any], padding_pattern: re.Pattern[bytes] | None = None
) -> Iterator[bytes]:
    """Decompresses consecutive streams. `bz2.open` and `lzma.open` would ignore a later stream that is invalid."""
    offset = 0
    while offset < len(content):
        decompressor = create_decompressor()
        while not decompressor.eof:
            compressed = b""
            if decompressor.needs_input and not (compressed := content[offset : offset + _INPUT_CHUNK_BYTES]):
                raise EOFError("the last stream is truncated, or other data follows it")
            offset += len(compressed)
            yield decompressor.decompress(compressed, _OUTPUT_CHUNK_BYTES)
        offset -= len(decompressor.unused_data)
        if padding_pattern and (padding := padding_pattern.match(content, offset)):
            offset = padding.end()


def _iterate_zip_chunks(content: Content) -> Iterator[bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if not member.is_dir() and "__MACOSX" not in member.filename]
        if len(members) != 1:
            raise ValueError(
                f"the archive contains {len(members)} files; extract it and name the file with the ratings"
            )
        check_decompressed_size(members[0].file_size, compute_size_limit())
        yield from _iterate_file_chunks(archive.open(members[0]))


def _create_zstd_decompressor() -> zstd.ZstdDecompressor:
    # The default rejects the windows above 128 MiB that `zstd --long` writes.
    parameter = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={parameter: parameter.bounds()[1]})


# The lambdas defer each import until a file has that suffix.
_CHUNK_ITERATORS: dict[str, Callable[[Content], Iterator[bytes]]] = {
    ".gz": lambda content: _iterate_file_chunks(
        igzip.open(io.BytesIO(content))  # type: ignore[no-untyped-call]
    ),
    ".bz2": lambda content: _iterate_stream_chunks(content, bz2.BZ2Decompressor),
    ".xz": lambda content: _iterate_stream_chunks(content, lzma.LZMADecompressor, _XZ_PADDING_PATTERN),
    ".zst": lambda content: _iterate_stream_chunks(content, _create_zstd_decompressor),
    ".zip": _iterate_zip_chunks,
}
COMPRESSED_SUFFIXES = frozenset(_CHUNK_ITERATORS)
