"""Reads and writes .npz archives with a JSON header and no pickles, validating every dtype and shape."""

import io
import json
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import DTypeLike

from lasgd.runtime.arrays import Array
from lasgd.runtime.file_types import FileType
from lasgd.runtime.files import FilePath, open_atomic
from lasgd.runtime.messages import OptionError
from lasgd.runtime.threads import get_default_thread_count, map_in_threads

_CHUNK_BYTES = 1 << 19
# The fixed part of a member's local header, and its ZIP64 extra field.
_LOCAL_HEADER_BYTES, _ZIP64_FIELD_BYTES = 30, 20
# The extra field that Android's zipalign pads with: its id, its length and the alignment, followed by zeros.
_PADDING_FIELD, _PADDING_FIELD_ID = struct.Struct("<HHH"), 0xD935
# NumPy pads an .npy header to a multiple of this, so the data of an aligned member is aligned too.
_ALIGNMENT = 64
# Above this size, a faster checksum and fewer copies repay the system calls of a direct read.
_MIN_DIRECT_READ_BYTES = 1 << 14
# The header of an .npy file as NumPy writes it. NumPy's own parser compiles it, which takes longer than a small read.
_NPY_HEADER_PATTERN = re.compile(
    r"\{'descr': '([<>|][a-zA-Z]\w*(?:\[\w+\])?)', 'fortran_order': (True|False), 'shape': \(([\d, ]*)\), \} *\n"
)
# The exceptions that zipfile, NumPy and json raise for a truncated or corrupted file.
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, struct.error),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
)


class ArchiveError(OptionError):
    """An archive cannot be used. The message is complete, so `open_archive` does not wrap it."""


class ValueRange(NamedTuple):
    """The inclusive range of an array's valid values."""

    minimum: float
    maximum: float
    error_message: str  # reported for a file with a value outside the range


class StreamedArray(NamedTuple):
    """A 1D array that is written one chunk at a time."""

    dtype: np.dtype[Any]
    size: int
    chunks: Iterable[Array]


class Archive:
    """An open archive: its parsed header, and validated access to its arrays."""

    def __init__(self, zip_file: zipfile.ZipFile, descriptor: int, header_name: str) -> None:
        self._zip_file, self._descriptor = zip_file, descriptor
        self.header: dict[str, Any] = json.loads(self.read(header_name, np.uint8, None).tobytes())

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._zip_file.namelist()

    def read(self, name: str, dtype: DTypeLike, *shape: int | None, value_range: ValueRange | None = None) -> Array:
        """Reads an array, and checks its `dtype`, its `shape` (None allows any length) and its range, `value_range`."""
        member = self._zip_file.getinfo(f"{name}.npy")
        with self._zip_file.open(member) as stream:
            actual_shape, is_fortran_order, actual_dtype = _read_npy_header(stream)
            has_shape = len(actual_shape) == len(shape) and all(
                expected in (None, actual) for expected, actual in zip(shape, actual_shape, strict=True)
            )
            check_condition(has_shape and actual_dtype == dtype, f"{name} has the wrong type or shape")
            # This check stops a corrupted header from causing a huge allocation, and makes the read reach the checksum.
            expected_bytes = stream.tell() + math.prod(actual_shape) * actual_dtype.itemsize
            check_condition(expected_bytes == member.file_size, f"{name} has the wrong size")
            if member.compress_type == zipfile.ZIP_STORED and member.file_size > _MIN_DIRECT_READ_BYTES:
                values, is_in_range = self._read_in_parallel(
                    member, np.empty(math.prod(actual_shape), actual_dtype), value_range
                )
            else:
                values = np.frombuffer(stream.read(), actual_dtype)
                is_in_range = _is_in_range(values, value_range)
        check_condition(is_in_range, value_range.error_message if value_range else "")
        return values.reshape(actual_shape, order="F" if is_fortran_order else "C")

    def _read_in_parallel(
        self, member: zipfile.ZipInfo, values: Array, value_range: ValueRange | None
    ) -> tuple[Array, bool]:
        """Reads `member` into `values`, and returns that array and whether its values are in the range `value_range`.

        Each chunk is checked while it is in cache. zipfile would copy the data twice, on one thread.
        """
        variable_field_lengths = struct.unpack(
            "<26xHH", os.pread(self._descriptor, _LOCAL_HEADER_BYTES, member.header_offset)
        )
        start = member.header_offset + _LOCAL_HEADER_BYTES + sum(variable_field_lengths)
        npy_header = os.pread(self._descriptor, member.file_size - values.nbytes, start)
        chunk_size = _CHUNK_BYTES // values.itemsize
        thread_count = min(get_default_thread_count(), values.nbytes // (8 * _CHUNK_BYTES) + 1)

        def read_range(thread_index: int) -> tuple[int, int, bool]:
            first, end = (len(values) * boundary // thread_count for boundary in (thread_index, thread_index + 1))
            checksum, is_in_range = 0, True
            for offset in range(first, end, chunk_size):
                chunk = values[offset : min(offset + chunk_size, end)]
                file_offset = start + len(npy_header) + offset * values.itemsize
                bytes_read = os.preadv(self._descriptor, [chunk.data], file_offset)
                check_condition(bytes_read == chunk.nbytes, f"{member.filename} is truncated")
                checksum = isal_zlib.crc32(chunk.data, checksum)
                is_in_range = is_in_range and _is_in_range(chunk, value_range)
            return checksum, (end - first) * values.itemsize, is_in_range

        checksum, results = isal_zlib.crc32(npy_header), map_in_threads(read_range, range(thread_count), thread_count)
        for range_checksum, byte_count, _ in results:
            checksum = isal_zlib.crc32_combine(checksum, range_checksum, byte_count)
        check_condition(checksum == member.CRC, f"the checksum of {member.filename} is wrong")
        return values, all(is_in_range for *_, is_in_range in results)


def _read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Returns the shape, whether the order is Fortran's, and the dtype."""
    magic, header_length = struct.unpack("<8sH", stream.read(10))
    match = _NPY_HEADER_PATTERN.fullmatch(stream.read(header_length).decode("ascii"))
    if match is None or not magic.startswith(np.lib.format.MAGIC_PREFIX):
        raise ValueError(f"{stream.name} has an invalid .npy header")
    return tuple(map(int, match[3].replace(",", " ").split())), match[2] == "True", np.dtype(match[1])


def _is_in_range(values: Array, value_range: ValueRange | None) -> bool:
    return (
        value_range is None
        or not values.size
        or bool(value_range.minimum <= values.min() and values.max() <= value_range.maximum)
    )


class ArchiveType(NamedTuple):
    """A type of archive, which the name of its first member, the header, identifies."""

    name: str  # such as "model", for messages
    header_name: str
    max_format: int

    @property
    def file_type(self) -> FileType:
        # The name of the first member follows the 30 bytes of its local header.
        signature = rb"PK\x03\x04.{26}%b\.npy" % self.header_name.encode()
        return FileType.from_signature(f"a lasgd {self.name} file", signature, is_zip_archive=True)


def write_archive(
    path: FilePath, archive_type: ArchiveType, header: Mapping[str, Any], arrays: Mapping[str, Array | StreamedArray]
) -> None:
    """Atomically writes `header`, as JSON in the first member, and `arrays`, uncompressed and aligned."""
    members = {archive_type.header_name: np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    with open_atomic(path, archive_type.file_type) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in members.items():
            member = _create_aligned_member(f"{name}.npy", archive.start_dir)
            if isinstance(array, StreamedArray):
                with archive.open(member, "w", force_zip64=True) as content:
                    content.write(_format_npy_header(array.dtype, (array.size,)))
                    content.writelines(map(_view_bytes, array.chunks))
            else:
                _append_member(archive, member, _format_npy_header(array.dtype, array.shape), _view_bytes(array))


def _format_npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    description = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), description)
    return buffer.getvalue()


def _view_bytes(array: Array) -> memoryview:
    return np.ravel(array).view(np.uint8).data


def _append_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, npy_header: bytes, data: memoryview) -> None:
    """Replaces `ZipFile.open`, whose checksum is several times slower, and which seeks back to store it."""
    assert archive.fp is not None
    member.CRC = isal_zlib.crc32(data, isal_zlib.crc32(npy_header))
    member.file_size = member.compress_size = len(npy_header) + len(data)
    archive.fp.write(headers := member.FileHeader(zip64=True) + npy_header)
    archive.fp.write(data)
    archive.filelist.append(member)
    archive.start_dir += len(headers) + len(data)


def _create_aligned_member(name: str, header_offset: int) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    # Without a mode, unzip would extract a file that nobody can read.
    member.header_offset, member.external_attr = header_offset, 0o600 << 16
    header_bytes = _LOCAL_HEADER_BYTES + len(name.encode("ascii")) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
    padding = bytes(-(header_offset + header_bytes) % _ALIGNMENT)
    member.extra = _PADDING_FIELD.pack(_PADDING_FIELD_ID, 2 + len(padding), _ALIGNMENT) + padding
    return member


@contextmanager
def open_archive(path: FilePath, archive_type: ArchiveType) -> Iterator[Archive]:
    """Opens an archive. A parsing or validation error in the `with` block becomes an `ArchiveError` that names `path`.

    A file whose format is above that of `archive_type` is rejected.
    """
    type_name, header_name, max_format = archive_type
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as zip_file:
                if f"{header_name}.npy" not in zip_file.namelist():
                    raise ArchiveError(f"{path} is not a lasgd {type_name} file")
                archive = Archive(zip_file, stream.fileno(), header_name)
                if archive.header["format"] > max_format:
                    raise ArchiveError(
                        f"{path} has {type_name} format {archive.header['format']}, but this lasgd reads up to "
                        f"format {max_format}; upgrade lasgd"
                    )
                yield archive
        except ArchiveError:
            raise
        except _CORRUPTION_ERRORS as error:
            raise ArchiveError(f"{path} is damaged, or is not a lasgd {type_name} file ({error})") from None


def check_condition(condition: object, error_message: str) -> None:
    """Raises `ValueError` unless `condition` holds. Inside `open_archive`, this reports the file as damaged."""
    if not condition:
        raise ValueError(error_message)
