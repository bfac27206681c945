"""Files with the layouts of well-known data sets and shop exports, and invented values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import list_triples

import lasgd

CASES = Path(__file__).with_name("cases")


def read_case(name, **options):
    return lasgd.read_ratings(CASES / name, **options)


def list_frame(frame, user, item, value=None):
    """The triples of `frame`, by a route that shares no reader with the package."""
    values = [1] * len(frame) if value is None else frame[value]
    return sorted(zip(frame[user], frame[item], values, strict=True))


@pytest.mark.parametrize(
    ("name", "user", "item", "value", "time"),
    [
        ("dates_month_first.csv", "user", "item", "rating", "date"),
        ("dates_one_blank.csv", "user", "item", "rating", "date"),
        ("events_transaction_id.csv", "visitorid", "itemid", None, "timestamp"),
        ("order_id_as_rating.csv", "user_id", "product_id", None, None),
        ("place_id.csv", "userID", "placeID", "rating", None),
        ("price_and_channel.csv", "customer_id", "article_id", None, "t_dat"),
        ("typed_headings_item_first.inter", "user_id:token", "item_id:token", "rating:float", "timestamp:float"),
    ],
)
def test_a_file_with_a_header_gets_the_roles_that_its_names_show(name, user, item, value, time):
    ratings = read_case(name)
    frame = pd.read_csv(CASES / name, sep=None, engine="python", dtype={"article_id": str})
    roles = {"user": user, "item": item, "value": value, "time": time}
    assert ratings.source_columns == {role: column for role, column in roles.items() if column}
    assert (len(ratings), ratings.has_values) == (32, value is not None)
    assert list_triples(ratings) == list_frame(frame, user, item, value)
    if time is not None:
        expected = frame.sort_values([user, item])[time]
        np.testing.assert_array_equal(ratings.times, expected if "stamp" in time else pd.to_datetime(expected))


def test_a_blank_time_counts_as_the_oldest():
    _, test = read_case("dates_one_blank.csv").split(31 / 32, by="time")
    assert len(test) == 31
    assert (1475, 480, 1) not in list_triples(test)


def test_invoices_skip_blank_customers_and_train_despite_a_return():
    with pytest.warns(UserWarning, match="skipped 2 rows with no user id"):
        ratings = read_case("invoices_blank_customer.csv")
    frame = pd.read_csv(CASES / "invoices_blank_customer.csv").dropna()
    frame["Quantity"] = frame["Quantity"].clip(0)
    assert list_triples(ratings) == list_frame(frame, "CustomerID", "StockCode", "Quantity")
    assert ratings.times.max() == pd.to_datetime(frame["InvoiceDate"]).max()
    assert lasgd.ImplicitALS().fit(ratings).user_ids.tolist() == sorted(set(frame["CustomerID"]))


def test_na_is_a_missing_rating():
    with pytest.warns(UserWarning, match=r"skipped \d rows? with no rating"):
        ratings = read_case("rating_NA.csv")
    assert list_triples(ratings) == list_frame(pd.read_csv(CASES / "rating_NA.csv").dropna(), "user", "item", "rating")


def test_missing_value_skips_the_unrated_rows():
    frame = pd.read_csv(CASES / "minus_one_unrated.csv")
    with pytest.warns(UserWarning, match="skipped 7 rows"):
        ratings = read_case("minus_one_unrated.csv", missing_value=-1)
    assert list_triples(ratings) == list_frame(frame.query("rating > 0"), *frame)
    assert list_triples(read_case("minus_one_unrated.csv", missing_value=False)) == list_frame(frame, *frame)


def test_a_time_in_second_position_is_not_the_item():
    ratings = read_case("user_time_item.tsv")
    assert ratings.source_columns == {"user": 0, "item": 2, "time": 1}
    assert list_triples(ratings) == list_frame(pd.read_csv(CASES / "user_time_item.tsv", sep="\t", header=None), 0, 2)
    assert read_case("listens_six_columns.tsv", item=2).source_columns == {"user": 0, "item": 2, "time": 1}


def test_json_lines_are_read():
    rows = pd.DataFrame(map(json.loads, (CASES / "reviews.jsonl").read_text().splitlines()))
    ratings = read_case("reviews.jsonl")
    assert list_triples(ratings) == list_frame(rows, "reviewerID", "asin", "overall")
    assert sorted(ratings.times) == sorted(rows["unixReviewTime"])


def test_the_first_sheet_of_a_workbook_is_read():
    frame = pd.read_excel(CASES / "ratings.xlsx", engine="openpyxl")
    assert list_triples(read_case("ratings.xlsx")) == list_frame(frame, *frame.columns[:3])


def test_an_item_line_names_the_item_of_the_rows_below_it():
    ratings = read_case("item_blocks.txt")
    assert (len(ratings), ratings.item_ids.tolist()) == (18, [41, 42, 43])
    assert list_triples(ratings)[:2] == [(1475, 42, 2), (1475, 43, 1)]
    assert ratings.times[0] == np.datetime64("2023-01-20")


def test_adjacency_lists_are_read_with_their_format():
    lines = [list(map(int, line.split())) for line in (CASES / "adjacency_ragged.txt").read_text().splitlines()]
    ratings = read_case("adjacency_ragged.txt", format="adjacency")
    assert (len(ratings), ratings.has_values) == (31, False)
    assert list_triples(ratings) == sorted((user, item, 1) for user, *items in lines for item in items)


@pytest.mark.parametrize("name", ["wide_header.csv", "wide_pivot_int_headings.csv"])
def test_a_wide_table_is_read_with_its_format(name):
    cells = pd.read_csv(CASES / name, index_col=0).stack().dropna()
    expected = sorted((user, int(item) if item.isdecimal() else item, value) for (user, item), value in cells.items())
    assert list_triples(read_case(name, format="wide")) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("adjacency_ragged.txt", "format='adjacency'"),
        ("category_before_rating.txt", "several columns could be the value.*value="),
        ("features.libfm", "libFM.*user= and item= and value="),
        ("listens_six_columns.tsv", "both look like ids.*item="),
        ("minus_one_unrated.csv", "the value -1 stands apart.*missing_value=-1"),
        ("wide_header.csv", "format='wide'"),
        ("wide_pivot_int_headings.csv", "format='wide'"),
        ("wide_no_header_99.csv", "format='wide'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_line_and_the_options(name, message):
    with pytest.raises(ValueError, match=rf"{name}: line \d+.*{message}"):
        read_case(name)


@pytest.mark.parametrize("options", [{}, {"header": False}, {"header": True}])
def test_a_wide_table_without_ids_is_never_read_with_its_counts_as_users(options):
    with pytest.raises(ValueError, match=r"header=|user=False"):
        read_case("wide_no_header_99.csv", format="wide", **options)


def test_a_split_by_time_leaves_the_first_purchase_of_a_duplicated_pair_in_the_training_set():
    with pytest.warns(UserWarning, match="counts its events"):
        train, test = read_case("repeat_events_time_split.csv").split(0.2, by="time")
    assert (len(train), list_triples(train)[0], train.times[0]) == (8, ("a", "x", 1), 1_700_086_400)
    assert list_triples(test) == [("a", "x", 1), ("d", "w", 1)]


def test_a_constant_value_column_is_read_as_events():
    events = read_case("all_ones.csv")
    assert (len(events), events.has_values) == (32, False)
    with pytest.raises(ValueError, match="every value is 1, which means events"):
        lasgd.SGD().fit(events)
    assert read_case("all_ones.csv", value="rating").has_values


def test_the_neighbors_of_a_much_rated_item_are_not_the_items_rated_once(create_trainer):
    model = create_trainer().fit(read_case("similar_rated_once.csv"))
    items = [item for item in model.item_ids if not item.startswith("once")]
    assert not [item for item in model.similar_items(items, 5)[0].ravel() if item.startswith("once")]
