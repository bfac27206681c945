from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import list_triples

from lasgd import Ratings
from lasgd.data.times import as_times, concatenate_times


def read_frame(times, **options):
    """Two ratings of one pair, so that the times decide which one is kept."""
    columns = times if isinstance(times, dict) else {"date": times}
    return Ratings.from_frame(pa.table({"user": [1, 1], "item": [2, 2], "rating": [4, 5], **columns}), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["1/2/2024", "1/13/2024"], ["2024-01-02", "2024-01-13"]),
        (["1/2/2024", "13/1/2024"], ["2024-02-01", "2024-01-13"]),
        (["31.01.2024 18:05:07", "01.02.2024 0:00"], ["2024-01-31T18:05:07", "2024-02-01"]),
        (["12/31/99 12:30 AM", "1/2/00 12:30 pm"], ["1999-12-31T00:30", "2000-01-02T12:30"]),
        (["2024/1/2 3:04:05.25"], ["2024-01-02T03:04:05.25"]),
        (["3/3/2024"], ["2024-03-03"]),
        (["2019-10-01 00:00:04 UTC", "2019-10-01 00:00:04.5 UTC"], ["2019-10-01T00:00:04", "2019-10-01T00:00:04.5"]),
        (["2024-01-31 10:00:00 +0200", "2024-01-31 10:00:00 -0100"], ["2024-01-31T08:00", "2024-01-31T11:00"]),
        (["0001-01-01", "9999-12-31 23:59:59"], ["0001-01-01", "9999-12-31T23:59:59"]),
        (["2024-01-31 10:00:00.123456789"], ["2024-01-31T10:00:00.123456789"]),
    ],
)
def test_dates_are_parsed_where_the_column_settles_their_order(text, expected):
    np.testing.assert_array_equal(as_times(text), np.array(expected, "datetime64"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (["3/3/2024", "3/3/2024", "1/2/2024"], "position 2: the date '1/2/2024' may have the month or the day first"),
        (["1/13/2024", "13/1/2024"], "position 1: the time '13/1/2024'"),
        (["1/13/2024", "2/30/2024"], "position 1: the time '2/30/2024'"),
        (["1/13/2024", "1/13/2024 25:00"], "position 1: the time"),
        (["2024/1/13", "1/13/2024"], "position 1: the time"),
        (["2024-01-31", "soon"], "position 1: the time 'soon'"),
        (["2024-01-31", None], "position 1: the time is missing"),
    ],
)
def test_an_invalid_or_ambiguous_date_is_located(text, message):
    with pytest.raises(ValueError, match=message):
        as_times(text)


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31", ""],
        [-5, None],
        [-0.5, None],
        [date(1, 1, 1), None],
        [date(9999, 12, 31), date(1, 1, 1)],
        pa.array([date(2024, 1, 2), date(2024, 1, 1)], pa.date64()),
        pa.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_000], pa.timestamp("ns", "UTC")),
        [Decimal("1700000000000000001"), Decimal("1700000000000000000")],
        [Decimal("1700000000.25"), Decimal("1700000000.125")],
        {"date": ["31/01/2024", "31/01/2024"], "time": ["10:00", "9:59"]},
        {"date": ["2024-01-31 00:00:00", "2024-01-31 00:00:00"], "time": ["00:00:01", ""]},
        {"date": ["2024-01-31", ""], "time": ["00:00:01", "12:00"]},
        {"date": [date(2024, 1, 31)] * 2, "time": [time(10), time(9, 59)]},
    ],
)
def test_the_later_time_decides_between_duplicates(times):
    assert list_triples(read_frame(times, duplicates="last")) == [(1, 2, 4)]
    assert list_triples(read_frame(times, duplicates="first")) == [(1, 2, 5)]


def test_pandas_date_and_time_objects_make_one_time():
    frame = pd.DataFrame({"user": [1], "item": [2], "date": pd.to_datetime(["2024-01-31"]), "time": [time(9, 30)]})
    assert Ratings.from_frame(frame).times[0] == np.datetime64("2024-01-31T09:30")


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["1/2/2024", "2/1/2024"], "month or the day first"),
        (["Monday", "Sunday"], "'Monday' is neither"),
        ({"ordered": ["2024-01-31"] * 2, "shipped": ["2024-02-01"] * 2}, "several columns could be the time"),
    ],
)
def test_unreadable_times_are_an_error_only_where_they_would_matter(times, cause):
    with pytest.raises(ValueError, match=f"times decide among the duplicates.*{cause}.*time=False"):
        read_frame(times)
    assert list_triples(read_frame(times, time=False, duplicates="last")) == [(1, 2, 5)]
    summed = read_frame(times, duplicates="sum")
    assert (list_triples(summed), summed.times, "time" in summed.source_columns) == ([(1, 2, 9)], None, False)
    with pytest.raises(ValueError, match=f"a split by time requires times.*{cause}"):
        summed.split(by="time")


@pytest.mark.parametrize("name", ["timestamp", "other"])
@pytest.mark.parametrize(
    "template",
    ["{},000,000,000", "{}.000.000.000", "{}'000'000'000", "{}" + "\u202f000" * 3, "{}.000.000.000,00"],
)
def test_a_time_may_have_thousands_separators(name, template):
    ratings = read_frame({name: [template.format(2), template.format(1)]}, duplicates="last")
    assert (list_triples(ratings), ratings.times.tolist()) == ([(1, 2, 4)], [2_000_000_000])


def test_shards_in_different_units_keep_extreme_dates():
    chunks = [np.array(["2024-01-31T00:00:00.000001"], "datetime64[ns]"), np.array(["9999-12-31"], "datetime64[D]")]
    assert concatenate_times(chunks).astype(str).tolist() == [
        "2024-01-31T00:00:00.000001",
        "9999-12-31T00:00:00.000000",
    ]
