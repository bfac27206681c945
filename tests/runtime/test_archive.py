"""Reading and writing validated .npz archives."""

import numpy as np
import pytest

from lasgd.runtime.archive import ArchiveError, ArchiveType, StreamedArray, ValueRange, open_archive, write_archive

ARCHIVE_TYPE = ArchiveType("example", "header", 2)
MATRIX = np.arange(6000, dtype=np.float32).reshape(-1, 3)


@pytest.fixture(params=["serial", "parallel"])
def path(request, tmp_path, monkeypatch):
    """An archive that contains MATRIX, read with zipfile or in chunks on three threads."""
    if request.param == "parallel":
        monkeypatch.setattr("lasgd.runtime.archive._CHUNK_BYTES", 256)
        monkeypatch.setattr("lasgd.runtime.archive._MIN_DIRECT_READ_BYTES", 256)
        monkeypatch.setenv("OMP_NUM_THREADS", "3")
    path = tmp_path / "archive.npz"
    write_archive(path, ARCHIVE_TYPE, {"format": 2}, {"matrix": MATRIX})
    return path


def read_matrix(path, dtype=np.float32, shape=(None, 3), value_range=None):
    with open_archive(path, ARCHIVE_TYPE) as archive:
        return archive.read("matrix", dtype, *shape, value_range=value_range)


def test_the_header_and_the_arrays_round_trip(path):
    with open_archive(path, ARCHIVE_TYPE) as archive:
        assert (archive.header, "matrix" in archive, "vector" in archive) == ({"format": 2}, True, False)
    assert np.array_equal(read_matrix(path, value_range=ValueRange(0, 5999, "")), MATRIX)


def test_numpy_reads_a_streamed_array_as_the_concatenation_of_its_chunks(tmp_path):
    streamed = StreamedArray(np.dtype(np.int32), 5, iter([np.int32([1, 2]), np.int32([]), np.int32([3, 4, 5])]))
    write_archive(tmp_path / "archive.npz", ARCHIVE_TYPE, {"format": 1}, {"vector": streamed})
    with np.load(tmp_path / "archive.npz") as arrays:
        assert arrays["vector"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("is_seekable", [True, False])
def test_the_data_of_every_array_is_aligned_to_64_bytes(tmp_path, is_seekable):
    path, generator = tmp_path / "archive.npz", np.random.default_rng(0)
    arrays = {"a" + "x" * length: generator.integers(256, size=8 + 3 * length, dtype=np.uint8) for length in range(70)}
    members = arrays | {name: StreamedArray(array.dtype, len(array), [array]) for name, array in [*arrays.items()][::3]}
    with path.open("wb") as stream:
        write_archive(path if is_seekable else f"/dev/fd/{stream.fileno()}", ARCHIVE_TYPE, {"format": 2}, members)
    assert {path.read_bytes().index(array.tobytes()) % 64 for array in arrays.values()} == {0}
    with np.load(path) as loaded:
        np.testing.assert_equal({name: loaded[name] for name in arrays}, arrays)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_that_numpy_wrote_in_fortran_order_is_read(path, save):
    save(path, header=np.frombuffer(b'{"format": 1}', np.uint8), matrix=np.asfortranarray(MATRIX))
    assert np.array_equal(read_matrix(path), MATRIX)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"dtype": np.int32}, "matrix has the wrong type or shape"),
        ({"shape": (None, 4)}, "matrix has the wrong type or shape"),
        ({"shape": (None,)}, "matrix has the wrong type or shape"),
        ({"value_range": ValueRange(1, 5999, "below the minimum")}, "below the minimum"),
        ({"value_range": ValueRange(0, 5998, "above the maximum")}, "above the maximum"),
    ],
)
def test_an_array_that_fails_validation_is_rejected(path, arguments, expected):
    with pytest.raises(ArchiveError, match=f"archive.npz is damaged.*{expected}"):
        read_matrix(path, **arguments)


def test_a_flipped_bit_fails_the_checksum(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(ArchiveError, match=r"CRC|checksum"):
        read_matrix(path)


@pytest.mark.parametrize(
    ("header_name", "max_format", "expected"),
    [("other", 2, "is not a lasgd example file$"), ("header", 1, "has example format 2, .* up to format 1; upgrade")],
)
def test_another_file_type_or_a_newer_format_is_rejected(path, header_name, max_format, expected):
    with (
        pytest.raises(ArchiveError, match=expected),
        open_archive(path, ArchiveType("example", header_name, max_format)),
    ):
        pass
