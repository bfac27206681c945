import datetime
import gzip
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import list_triples

import lasgd
from lasgd.data.tables.table import SAMPLE_ROW_COUNT, ColumnRequest

COLUMNS = {"user": ["007", "7", "a/b c"], "item": [1, 2, 3], "rating": [4.5, 3.0, 2.0]}
TRIPLES = list(zip(*COLUMNS.values(), strict=True))


def write_parquet(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def decode_column(source, name):
    request = ColumnRequest(name, source.column_names.index(name), "id")
    return source.decode_columns([request]).columns[name].to_pylist()


@pytest.mark.parametrize("keys", [["user"], ["item", "user"], ["rating"]])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_any_column_can_be_a_partition_key(tmp_path, keys, library):
    if library == "pandas":
        pd.DataFrame(COLUMNS).to_parquet(tmp_path, partition_cols=keys)
    else:
        pl.DataFrame(COLUMNS).write_parquet(tmp_path, partition_by=keys)
    for name in ("_SUCCESS", ".hidden", "part.parquet.crc"):
        (tmp_path / name).write_text("marker")
    write_parquet(tmp_path / "_temporary/a.parquet", COLUMNS)
    assert list_triples(lasgd.read_ratings(tmp_path)) == TRIPLES


@pytest.mark.parametrize("pattern", ["*/*/*.parquet", "item=*/*", "item=*"])
def test_shards_have_the_partition_keys_below_their_common_directory(tmp_path, monkeypatch, pattern):
    pd.DataFrame(COLUMNS).to_parquet(tmp_path / "product=books", partition_cols=["item", "rating"])
    monkeypatch.chdir(tmp_path)
    assert list_triples(lasgd.read_ratings(f"product=books/{pattern}")) == TRIPLES


def test_files_are_read_and_sampled_in_name_order(tmp_path, open_source):
    for user in ("b", "__HIVE_DEFAULT_PARTITION__", "a"):
        write_parquet(tmp_path / f"user={user}/0.parquet", {"item": range(150)})
    source = open_source(tmp_path)
    assert source.sample[1] == ([""] * 150 + ["a"] * 150)[:SAMPLE_ROW_COUNT]
    assert decode_column(source, "user") == [None] * 150 + ["a"] * 150 + ["b"] * 150
    assert source.decode_columns([ColumnRequest("item", 0, "id")]).locate_row(150) == "row 1 of user=a/0.parquet"


def test_compatible_schemas_are_unified(tmp_path):
    first = {"user": pa.array(["a"]).dictionary_encode(), "item": pa.array([1], pa.int8()), "rating": [4], "note": [1]}
    write_parquet(tmp_path / "a.parquet", first)
    write_parquet(tmp_path / "b.parquet", {"rating": [2.5], "item": [2**40], "user": pa.array(["b"], pa.string_view())})
    write_parquet(tmp_path / "c.parquet", {"other": []})
    assert list_triples(lasgd.read_ratings(tmp_path)) == [("a", 1, 4), ("b", 2**40, 2.5)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [1], "item": [1]}, r"[ac]\.parquet: the column 'rating' is missing"),
        ({"user": ["a"], "item": [1], "rating": [1]}, "'user' has incompatible types"),
        ({"user": [1.0], "item": [1], "rating": [1]}, "'user' has incompatible types"),
    ],
)
@pytest.mark.parametrize("name", ["a.parquet", "c.parquet"])
def test_incompatible_schemas_are_rejected(tmp_path, columns, message, name):
    write_parquet(tmp_path / "b.parquet", {"user": [2**53 + 1], "item": [1], "rating": [1]})
    write_parquet(tmp_path / name, columns)
    with pytest.raises(ValueError, match=message):
        lasgd.read_ratings(tmp_path)


def test_a_directory_must_contain_only_plain_parquet(tmp_path):
    with pytest.raises(ValueError, match="no Parquet files"):
        lasgd.read_ratings(tmp_path)
    write_parquet(tmp_path / "a.parquet", COLUMNS)
    (tmp_path / "b.csv").write_text("user,item,rating\n1,2,3\n")
    with pytest.raises(ValueError, match=r"b\.csv: cannot be read as Parquet"):
        lasgd.read_ratings(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        lasgd.read_ratings(tmp_path)


def test_named_pandas_indexes_are_columns(tmp_path, open_source):
    path = tmp_path / "a.parquet"
    pd.DataFrame(COLUMNS).set_index(["user", "item"]).to_parquet(path)
    assert list_triples(lasgd.read_ratings(path)) == TRIPLES
    pd.DataFrame({"item": [1, 2], "rating": [4, 5]}, pd.RangeIndex(9, 5, -2, name="user")).to_parquet(path)
    assert list_triples(lasgd.read_ratings(path)) == [(7, 2, 5), (9, 1, 4)]
    pq.write_table(pq.read_table(path).slice(1), path)
    assert open_source(path).column_names == ["item", "rating"]


@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_times_do_not_overflow(tmp_path, open_source, store_schema):
    times = [datetime.datetime.min, datetime.datetime.max]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    assert (
        decode_column(open_source(write_parquet(tmp_path / "a.parquet", {"time": times}, **options)), "time") == times
    )


def test_checksums_are_verified_in_the_columns_that_are_decoded(tmp_path, open_source):
    columns = {"user": range(5000), "note": [f"note{row}" for row in range(5000)]}
    options = {"compression": None, "use_dictionary": False, "data_page_size": 1000, "write_statistics": False}
    path = write_parquet(tmp_path / "a.parquet", columns, write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(b"note4000", b"note4001"))
    source = open_source(path)
    assert decode_column(source, "user") == list(range(5000))
    with pytest.raises(ValueError, match=r"cannot be read as Parquet.*checksum"):
        decode_column(source, "note")


def test_a_dictionary_index_out_of_range_is_an_error(tmp_path, open_source):
    users = pa.array(list("abcabcab")).dictionary_encode()
    path = write_parquet(tmp_path / "a.parquet", {"user": users}, compression=None)
    # Each index has two bits, so 0xff is four times the index 3.
    path.write_bytes(path.read_bytes().replace(b"\x03\x24\x49", b"\x03\x24\xff"))
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        decode_column(open_source(path), "user")


def test_a_small_file_is_read_completely_when_it_is_opened(tmp_path, open_source):
    source = open_source(path := write_parquet(tmp_path / "a.parquet", COLUMNS))
    path.unlink()
    assert decode_column(source, "user") == COLUMNS["user"]


@pytest.mark.parametrize(("columns", "row_group_size"), [(COLUMNS, 2), ({"user": ["a"] * 10_000}, None)])
def test_a_file_that_changes_after_it_was_opened_is_an_error(tmp_path, open_source, columns, row_group_size):
    source = open_source(path := write_parquet(tmp_path / "a.parquet", columns, row_group_size=row_group_size))
    write_parquet(path, {"user": ["a"]})
    with pytest.raises(ValueError, match="truncated or modified"):
        decode_column(source, "user")
    os.truncate(path, 40)
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        decode_column(source, "user")


def test_a_compressed_file_is_read_unless_it_is_truncated(tmp_path, read_file):
    content = write_parquet(tmp_path / "a.parquet", COLUMNS).read_bytes()
    assert list_triples(read_file(gzip.compress(content), "a.parquet.gz")) == TRIPLES
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read_file(content[:-9])


def test_a_large_file_is_read_alike_on_one_thread_and_on_several(tmp_path, monkeypatch):
    users, items = np.divmod(np.arange(140_000), 200)
    pq.write_table(pa.table({"rating": items % 5, "item": items, "user": users}), path := tmp_path / "large.parquet")
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        assert np.array_equal(lasgd.read_ratings(path).triples(), [users, items, items % 5])
