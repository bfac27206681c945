import pandas as pd
import pytest
from support import list_triples

import lasgd

TRIPLES = [("ann", 10, 0), ("ann", 30, 2), ("bob", 20, 4.5)]


@pytest.mark.parametrize(
    "content",
    [
        "user,10,20,30\nann,0,,2\nbob,,4.5,\n",
        ",10,20,30\nann,0,NA,2\nbob,NA,4.5,NA\n",
        "10;20;30;userId;\n0;;2;ann;\n;4,5;;bob;\n",
        "user,10,20,30,40\nann,0,,2,\nbob,,4.5,,\ncy,,,,\n",
    ],
)
def test_every_cell_that_is_not_missing_is_a_rating(read_file, content):
    assert list_triples(read_file(content, format="wide")) == TRIPLES


@pytest.mark.parametrize("index_name", [None, "userId"])
def test_a_pandas_pivot_table_is_read_from_parquet(tmp_path, index_name):
    pivot = pd.DataFrame(TRIPLES).pivot(index=0, columns=1, values=2).rename(columns=str)
    pivot.rename_axis(index=index_name, columns=None).to_parquet(tmp_path / "wide.parquet")
    assert list_triples(lasgd.read_ratings(tmp_path / "wide.parquet", format="wide")) == TRIPLES


def test_a_bare_matrix_has_its_positions_as_ids(read_file):
    content, options = "1,99,2.5\n99,-4,99\n", {"format": "wide", "header": False, "user": False}
    with pytest.raises(ValueError, match=r"line 2: the value 99 stands apart"):
        read_file(content, **options)
    with pytest.warns(UserWarning, match="skipped 3"):
        assert list_triples(read_file(content, **options, missing_value=99)) == [(0, 0, 1), (0, 2, 2.5), (1, 1, -4)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1,4,5\n2,3,1\n", {}, "may be a header.*header=False"),
        ("ann,4,4\nbob,3,1\n", {}, "the item '4' has two columns"),
        ("user,a,b\n1,4,5\n1,3,1\n", {}, "line 3: this user already has a row"),
        ("user,a,b\n1,4,5\n2,3,good\n", {}, "line 3: the rating 'good'"),
        ("user,a,b\n1,,\n", {}, "no ratings"),
        ("user,a,b\n1,4,5\n", {"item": "a"}, "item= does not apply with format='wide'"),
    ],
)
def test_a_table_that_is_not_wide_is_refused(read_file, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_file(content, format="wide", **options)
