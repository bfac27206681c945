import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import list_triples

from lasgd import Ratings

UUID = uuid.UUID("12345678-1234-5678-1234-567812345678")


def read_values(values, name="rating", **options):
    return Ratings.from_frame(
        pa.table({"user": [1] * len(values), "item": range(len(values)), name: values}), **options
    )


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_rows_with_a_missing_id_or_rating_are_skipped_and_counted(create_frame):
    columns = {"user": [1, None, 3, 4, 5, 6], "item": ["a", "b", "", None, "e", "f"]}
    with pytest.warns(UserWarning, match="skipped") as warnings:
        ratings = Ratings.from_frame(create_frame(columns | {"rating": [1.0, 2.0, 3.0, 4.0, None, np.nan]}))
    assert list_triples(ratings) == [(1, "a", 1)]
    assert [str(warning.message) for warning in warnings] == [
        "skipped 1 row with no user id",
        "skipped 2 rows with no item id",
        "skipped 2 rows with no rating",
    ]


@pytest.mark.parametrize("values", [pa.nulls(2), pa.array([None, None], pa.float64()), [np.nan, np.nan]])
def test_a_value_column_without_any_value_is_an_error(values):
    with pytest.raises(ValueError, match=r"the rating is missing, as it is in every other row.*value=False"):
        read_values(values)


@pytest.mark.parametrize(
    ("values", "expected"), [([True, False], [1, 0]), ([Decimal("4.5"), Decimal("3.0")], [4.5, 3])]
)
def test_booleans_and_decimals_are_values(values, expected):
    assert read_values(values).values.tolist() == read_values(values, name="x").values.tolist() == expected


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array(["007"], pa.string_view()), "007"),
        (pa.array([b"abc"]), "abc"),
        (pa.array([UUID.bytes], pa.uuid()), str(UUID)),
        (pa.array([Decimal("17850.00")]), 17850),
        (pa.array([Decimal(2**53 + 1)]), 2**53 + 1),
        (pa.array([Decimal(10**30)]), str(10**30)),
    ],
)
def test_an_id_of_any_arrow_type_is_its_text(ids, expected):
    assert Ratings.from_frame(pa.table({"user": ids, "item": [1]})).user_ids.tolist() == [expected]


def test_uuid_objects_are_ids():
    assert Ratings([UUID], [1]).user_ids.tolist() == [str(UUID)]


@pytest.mark.parametrize(
    ("values", "sentinel"), [([7, -1, 1, 10], -1), ([-9.5, 99, 2.25, 8], 99), ([0, -999, 3, 5], -999)]
)
def test_a_sentinel_that_stands_apart_is_refused_or_skipped(values, sentinel):
    with pytest.raises(ValueError, match=f"position 1: the value {sentinel} stands apart.*missing_value={sentinel}"):
        read_values(values)
    with pytest.warns(UserWarning, match="skipped 1 row"):
        assert read_values(values, missing_value=sentinel).values.tolist() == [values[0], *values[2:]]
    assert read_values(values, missing_value=False).values.tolist() == values


@pytest.mark.parametrize("values", [[-1, 1], [-1, 1, 2], [-1, 0, 1, 2, 3], [-2, -1, 1, 2, 3], [1, 50, 80, 99], [-1]])
def test_a_value_that_belongs_to_the_scale_is_a_rating(values):
    assert read_values(values).values.tolist() == values


def test_returns_are_netted_against_purchases_down_to_zero():
    frame = pa.table({"customer": [1] * 5, "sku": list("aabbc"), "Quantity": [5, -2, 1, -3, -1]})
    with pytest.warns(UserWarning, match="each pair sums its quantities"):
        assert list_triples(Ratings.from_frame(frame)) == [(1, "a", 3), (1, "b", 0), (1, "c", 0)]
    assert Ratings.from_frame(frame, duplicates="sum").values.tolist() == [3, 0, 0]
    assert Ratings.from_frame(frame, duplicates="last").values.tolist() == [-2, -3, -1]
