import os
import random

import pytest

from lasgd.io import sources

CONTENT = random.Random(0).randbytes(100_000)


@pytest.fixture(params=[0, 1 << 24], ids=["threads", "stream"])
def path(tmp_path, request, monkeypatch):
    monkeypatch.setattr(sources, "_MAX_COPIED_BYTES", request.param)
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 30_000)
    (tmp_path / "data").write_bytes(CONTENT)
    return tmp_path / "data"


def test_content_survives_a_later_truncation(path):
    content = sources.read_content(path)
    os.truncate(path, 0)
    assert content[:] == CONTENT


def test_short_reads_are_continued(path, monkeypatch):
    preadv = os.preadv
    monkeypatch.setattr(os, "preadv", lambda descriptor, views, offset: preadv(descriptor, [views[0][:999]], offset))
    assert sources.read_content(path)[:] == CONTENT


@pytest.mark.parametrize("new_size", [0, 99_999, 100_001])
def test_a_file_that_changes_size_during_the_read_is_an_error(path, monkeypatch, new_size):
    fstat = os.fstat

    def stat_and_resize(descriptor):
        status = fstat(descriptor)
        os.truncate(path, new_size)
        return status

    monkeypatch.setattr(os, "fstat", stat_and_resize)
    with pytest.raises(ValueError, match="truncated or modified"):
        sources.read_content(path)


def test_a_pipe_is_read():
    reader, writer = os.pipe()
    os.write(writer, b"1,2,3\n")
    os.close(writer)
    assert sources.read_content(f"/dev/fd/{reader}") == b"1,2,3\n"
    os.close(reader)
