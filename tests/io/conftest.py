import pytest

import lasgd
from lasgd.data.tables.roles import ColumnSelection
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.registry import open_file
from lasgd.io.table_reader import ReadOptions


@pytest.fixture(params=["copied", "mapped"])
def read_file(tmp_path, request, monkeypatch):
    """Returns a function that writes `content` to a file and reads its ratings, as bytes and as an anonymous mmap."""
    if request.param == "mapped":
        monkeypatch.setattr("lasgd.io.sources._MAX_COPIED_BYTES", 0)

    def write_and_read(content, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return lasgd.read_ratings(tmp_path / name, **options)

    return write_and_read


@pytest.fixture
def open_source():
    """Returns a function that opens a path as a `TableSource`, with the default options."""
    return lambda path: open_file(path, ReadOptions(ColumnSelection(), TextOptions()))
