import bz2
import gzip
import io
import lzma
import os
import random
import zipfile
from compression import zstd

import pytest
from support import list_triples, run_python

from lasgd.io.sources import read_content

TRIPLES = [(1, 20, 4.5), (5, 10, 0.0), (5, 30, 2.0)]
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


@pytest.mark.parametrize(("suffix", "compress"), COMPRESSORS.items())
def test_compressed_files_are_read_unless_truncated(read_file, suffix, compress):
    content = compress(b"5::10::0\n1::20::4.5\n5::30::2\n")
    assert list_triples(read_file(content, f"ratings.dat.{suffix}")) == TRIPLES
    with pytest.raises(ValueError, match=f"cannot be read as a .{suffix} file"):
        read_file(content[:-6], f"ratings.dat.{suffix}")


@pytest.mark.parametrize(("suffix", "compress"), COMPRESSORS.items())
def test_every_stream_is_read_and_checked(read_file, suffix, compress):
    first, empty, last = map(compress, [b"5,10,0\n1,2", b"", b"0,4.5\n5,30,2\n"])
    assert list_triples(read_file(first + empty + last, f"ratings.csv.{suffix}")) == TRIPLES
    for tail in (
        b"trailing bytes" * 3,
        b"x",
        b"?" + last[1:],
        last[:4] + b"\xff" * 12 + last[16:],
        last[:3],
        last[:-1],
    ):
        with pytest.raises(ValueError, match=f"cannot be read as a .{suffix} file"):
            read_file(first + last + tail, f"ratings.csv.{suffix}")


@pytest.mark.parametrize(("suffix", "compress"), COMPRESSORS.items())
def test_streams_of_many_chunks_are_decompressed_exactly(tmp_path, suffix, compress):
    parts = [random.Random(0).randbytes(200_000), b"a" * (1 << 21), b"b"]
    (path := tmp_path / f"data.{suffix}").write_bytes(b"".join(map(compress, parts)))
    assert read_content(path) == b"".join(parts)


def test_the_padding_of_xz_streams_is_skipped(read_file):
    content = lzma.compress(b"5,10,0\n") + bytes(8) + lzma.compress(b"1,20,4.5\n5,30,2\n") + bytes(4)
    assert list_triples(read_file(content, "ratings.csv.xz")) == TRIPLES


def test_a_zstd_window_of_two_gibibytes_is_accepted(read_file):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = compressor.compress(b"5,10,0\n1,20,4.5\n5,30,2\n") + compressor.flush()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(content)
    assert list_triples(read_file(content, "ratings.csv.zst")) == TRIPLES


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer reserves more address space than the limit")
def test_content_above_a_third_of_the_memory_limit_is_rejected(tmp_path):
    block = b"1,2,3\n" * (1 << 18)
    for suffix, compress in COMPRESSORS.items():
        (tmp_path / f"large.{suffix}").write_bytes(compress(block) * 1000)
    with (
        zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/workbook.xml", "w") as member,
    ):
        member.writelines([block] * 100)
    (tmp_path / "large.xlsx").write_bytes((tmp_path / "large.zip").read_bytes())
    script = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (420_000_000, 420_000_000))
from lasgd import read_ratings
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_ratings(path)
    except ValueError as error:
        print(error)
"""
    output = run_python("-c", script, tmp_path, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1").stdout
    assert output.count("exceeds the limit of 140 MB") == 6, output


def test_the_size_limit_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("lasgd.io.decompression.compute_size_limit", lambda: 3_000_000)
    (path := tmp_path / "data.gz").write_bytes(gzip.compress(bytes(3_000_000)))
    assert read_content(path) == bytes(3_000_000)
    path.write_bytes(gzip.compress(bytes(3_000_001)))
    with pytest.raises(ValueError, match="exceeds the limit of 3 MB"):
        read_content(path)


def test_a_zip_with_one_file_is_read(read_file):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("data/ratings.csv", "5,10,0\n1,20,4.5\n5,30,2\n")
    assert list_triples(read_file(stream.getvalue(), "a.zip")) == TRIPLES
