import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import list_triples

import lasgd
from lasgd.data.tables.selection import ColumnSelection
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.read import read_id_pairs
from lasgd.io.table_reader import ReadOptions
from lasgd.runtime.messages import Option, OptionMessage

TRIPLES = [(1, 20, 4.5), (5, 10, 0.0), (5, 30, 2.0)]


def test_files_from_numpy_and_pandas_are_read(tmp_path):
    np.savetxt(tmp_path / "numpy.txt", TRIPLES)
    frame = pd.DataFrame(TRIPLES, columns=["u", "i", "r"], index=[7, 3, 9])
    frame.to_csv(tmp_path / "pandas.csv")
    frame.to_parquet(tmp_path / "pandas.parquet")
    for path in tmp_path.iterdir():
        assert list_triples(lasgd.read_ratings(path)) == TRIPLES


def test_a_time_or_a_row_number_is_never_the_rating(read_file):
    for content in ("5,10,964982703\n1,20,964982704\n", "user,item,when\n5,10,2024-01-31\n1,20,2024-02-01\n"):
        assert not read_file(content).has_values
    assert not read_file("user,item,tag\n5,10,funny\n").has_values
    assert not read_file("no,user,item\n1,5,10\n2,1,20\n3,5,30\n").has_values


def test_columns_can_be_selected_and_are_reported(read_file):
    ratings = read_file("a,b,c,d\n9,10,5,0\n9,20,1,4.5\n9,30,5,2\n", user="c", item=1, value="d")
    assert (list_triples(ratings), ratings.source_columns) == (TRIPLES, {"user": "c", "item": "b", "value": "d"})


@pytest.mark.parametrize("times", [("964982704", "964982703"), ("2024-02-01T10:00:00Z", "2024-02-01T11:00:00+02:00")])
def test_a_duplicated_pair_keeps_its_latest_rating(read_file, times):
    with pytest.warns(UserWarning, match="latest rating by time"):
        assert list_triples(read_file("1,2,5,{}\n1,2,3,{}\n".format(*times))) == [(1, 2, 5)]


def test_rows_without_a_rating_are_skipped_and_counted(read_file, tmp_path):
    with pytest.warns(UserWarning, match="skipped 2 rows"):
        assert list_triples(read_file("7,7,\n5,10,0\n1,20,4.5\n8,8,\n5,30,2\n")) == TRIPLES
    pq.write_table(pa.table({"user": [1, 2], "item": [1, 1], "rating": [None, 3]}), tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="skipped 1 row"):
        assert list_triples(lasgd.read_ratings(tmp_path / "a.parquet")) == [(2, 1, 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no ratings"),
        ("user,item,rating\n", "no ratings"),
        ("1\n2\n", "sep="),
        ("user,item,5\nbob,jam,4\n", "line 1 may be a header.*header="),
        ("user,item,rating\n\n1,2,3\n# note\n1,3,good\n", "line 5: the rating 'good'"),
        ('1,2,3,"two\nlines"\n1,3,inf,x\n', "line 3: .*infinite"),
        ("a,b\n1,7,5,\n2,8,4,\n", "the header on line 1 has 2 fields"),
        (",2,3,964982703\n,3,4,964982704\n", "line 1: the user id is missing"),
        ("1,2,3\n1,3\n1,4,5\n", "line 2 has 2 fields"),
        ("1,3\n1,2,3\n1,4,5\n", "line 1 has 2 fields"),
        ('1,2,3,a\n1,3,4,"open\n1,4,5,b\n', "line 2: .*quote"),
        ("1;2;1,234\n1;3;7\n", "line 1: .*decimal="),
        ("1,2,3\n#1,3,4\n", "line 2: .*comments="),
        ("1,9.78014E+12,3\n", "line 1: a spreadsheet has rounded"),
        ("0,5,10,3\n1,1,20,4\n2,5,30,2\n", "row numbers.*user="),
        ("user,item,a,b\n1,2,3,4\n", "value="),
        (b"1,2,3\n1,caf\xe9,3\n", "line 2 .*encoding='latin-1'"),
        ("1,2,3\n".encode("utf-16-le"), "utf-16"),
        (b"PAR1\0\0", "Parquet"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 1 4\n", "Matrix Market"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 9999999999\n", "declares"),
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_an_invalid_file_raises_an_error_with_the_path_and_the_reason(read_file, content, message, line_ending):
    content = content.replace("\n", line_ending) if isinstance(content, str) else content
    with pytest.raises(ValueError, match=rf"ratings\.csv: .*{message}"):
        read_file(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("1\n2\n", {}, [Option("sep")]),
        ("user,item,5\nbob,jam,4\n", {}, [Option("header", True), Option("header", False)]),
        ("1,2,3\n#1,3,4\n", {}, [Option("comments", True), Option("comments", False)]),
        ("1;2;1,234\n1;3;7\n", {}, [Option("decimal", ","), Option("decimal", ".")]),
        ("1,2,3\n1,3,good\n", {}, [Option("value"), Option("event_weights")]),
        ("user,item,a,b\n1,2,3,4\n", {}, [Option("value"), Option("value", False)]),
        ("user,item\n1,2\n", {"user": "who"}, [Option("user", "who")]),
        ("1,2\n", {"item": 5}, [Option("item", 5)]),
        ("1,2\n", {"item": 1.5}, [Option("item")]),
        ("1,2\n", {"encoding": "unknown"}, [Option("encoding", "unknown")]),
        ("1,2\n1,2\n", {"duplicates": "error"}, [Option("duplicates")]),
    ],
)
def test_an_error_carries_its_options_as_data(read_file, content, options, expected):
    with pytest.raises(OptionMessage) as error:
        read_file(content, **options)
    assert [part for part in error.value.parts if isinstance(part, Option)] == expected


def test_id_pairs_keep_the_file_order_and_ignore_other_columns(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("item,user,rating\n9,bob,good\n7,ann,\n9,bob,1\n")
    users, items = read_id_pairs(path, ReadOptions(ColumnSelection(), TextOptions()))
    assert (users.to_pylist(), items.tolist()) == (["bob", "ann", "bob"], [9, 7, 9])
    pq.write_table(pa.table({"user": [1, 2], "item": [7, None]}), path)
    with pytest.warns(UserWarning, match=r"pairs\.csv: skipped 1 row with no item id"):
        assert np.array_equal(read_id_pairs(path, ReadOptions(ColumnSelection(), TextOptions())), [[1], [7]])
