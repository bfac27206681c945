import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import list_triples

from lasgd import Ratings


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frame_columns_are_found_by_name(create_frame):
    frame = create_frame({"Rating": [4, 2], "movie_id": ["m", "n"], "extra": [8, 9], "userId": [2, 1]})
    assert list_triples(Ratings.from_frame(frame)) == [(1, "n", 2), (2, "m", 4)]
    assert list_triples(Ratings.from_frame(frame, value="extra")) == [(1, "n", 9), (2, "m", 8)]
    with pytest.raises(ValueError, match="user='who' is not one of"):
        Ratings.from_frame(frame, user="who")


def test_pandas_columns_may_have_names_that_are_not_text():
    frame = pd.DataFrame([[7, 30, 4.5], [5, 20, 2]], columns=[2, 0, 1], index=[9, 4])
    ratings = Ratings.from_frame(frame)
    assert list_triples(ratings) == [(5, 20, 2), (7, 30, 4.5)]
    assert ratings.source_columns == {"user": 2, "item": 0, "value": 1}
    assert Ratings.from_frame(frame, user=1, item=0).source_columns == {"user": 0, "item": 2, "value": 1}


@pytest.mark.parametrize(
    ("frame", "error_type", "message"),
    [
        ({"user": [1], "item": [2]}, TypeError, "got a dict"),
        (pd.DataFrame(), TypeError, "with columns"),
        (pl.LazyFrame({"user": [1], "item": [2]}), TypeError, "got a LazyFrame"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "different names.*'a'"),
        (pd.DataFrame(columns=["a", "b"]), ValueError, "no ratings"),
        (pl.DataFrame({"user": [1.0, 1.5], "item": [1, 2]}), ValueError, "position 1: the user id is not an integer"),
    ],
)
def test_an_invalid_frame_raises_an_error_with_the_reason(frame, error_type, message):
    with pytest.raises(error_type, match=message):
        Ratings.from_frame(frame)
