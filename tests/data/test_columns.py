import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import list_triples

from lasgd import Ratings
from lasgd.data.columns import InvalidEntryError
from lasgd.runtime.messages import Option


def test_ids_are_compared_as_text():
    assert Ratings([7, 7.0, "7", "007"], [1, 2, 3, 4]).user_ids.tolist() == ["007", "7"]
    for integer_ids in (["7", "-12"], [7.0, -12.0], np.array([7, -12], ">i2")):
        user_ids = Ratings(integer_ids, [1, 2]).user_ids
        assert (user_ids.dtype, user_ids.tolist()) == (np.int64, [-12, 7])
    assert Ratings(np.array([2**64 - 1], np.uint64), [1]).user_ids.tolist() == [str(2**64 - 1)]


@pytest.mark.parametrize(
    "create_column",
    [
        tuple,
        iter,
        np.array,
        lambda column: np.array(column, object),
        lambda column: np.repeat(column, 2)[::2],
        pd.Series,
        pd.Index,
        lambda column: pd.Series(column).convert_dtypes(),
        lambda column: pd.Series(column, dtype="category"),
        pd.Categorical,
        pl.Series,
        lambda column: pl.Series(column).cast(pl.Categorical if isinstance(column[0], str) else pl.Int32),
        pa.array,
        lambda column: pa.chunked_array([column[:1], column[1:]]),
    ],
)
def test_every_column_type_gives_the_same_ratings(create_column):
    ratings = Ratings(create_column(["b", "a", "b"]), create_column([5, 5, 3]), create_column([1, 2, 0]))
    assert list_triples(ratings) == [("a", 5, 2), ("b", 3, 0), ("b", 5, 1)]


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"])
def test_arrays_of_any_dtype_byte_order_stride_and_alignment_give_the_same_ratings(byte_order, dtype):
    def create_unaligned_view(numbers):
        packed = np.zeros(len(numbers), [("pad", "u1"), ("number", byte_order + dtype)])
        packed["number"], packed.flags.writeable = numbers[::-1], False
        return packed["number"][::-1]

    users, items, values, times = map(create_unaligned_view, ([9, 2, 9, 9], [5, 5, 3, 5], [1, 2, 0, 4], [70, 1, 1, 3]))
    assert list_triples(Ratings(users, items, values, times=times, duplicates="last")) == [
        (2, 5, 2),
        (9, 3, 0),
        (9, 5, 1),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([1, 2], [1, 2], [1, np.nan]), "position 1: the rating is NaN"),
        (([1, 2], [1, 2], [1e39, 1]), "position 0: .*too large"),
        (([1, 2], [1, 2], [1, None]), "position 1: the rating is NaN"),
        (([1, 2], [1, 2], ["good", "bad"]), "ratings must be numbers"),
        (([1, 2], [1], [1, 2]), "2 users, 1 items, 2 values"),
        (([], [], []), "no ratings"),
        (([1, None], [1, 2]), "position 1: the user id is missing"),
        (([1, 2], pd.Series(["a", None])), "position 1: the item id is missing"),
        ((np.array([1, np.nan]), [1, 2]), "position 1: the user id is missing"),
        ((np.ma.array([1, 2], mask=[0, 1]), [1, 2]), "position 1: .*masked"),
        (([1e17], [1]), "too large for float64"),
        ((np.float32([2**24]), [1]), "too large for float32"),
        (([1.5], [1]), "not an integer"),
        (([True], [1]), "integers or text"),
        ((np.ones((2, 2)), [1, 2]), "one-dimensional"),
        (("ab", [1, 2]), "list or an array"),
    ],
)
def test_an_invalid_column_raises_an_error_with_the_reason(columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Ratings(*columns)


def test_an_invalid_entry_error_survives_pickling():
    error = pickle.loads(pickle.dumps(InvalidEntryError(t"set {Option('sep')}", 1234)))
    assert (str(error), error.position) == ("position 1,234: set sep=", 1234)
    assert Option("sep") in error.parts
