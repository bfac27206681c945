import pytest

from lasgd import read_ratings
from lasgd.data.tables.roles import RoleAssignment
from lasgd.data.tables.sample import AmbiguousColumnsError
from lasgd.data.tables.selection import ColumnSelection

ROWS = range(40)
# The sample of each kind of column.
CONTENTS = {
    "user": [str(5000 + row // 4) for row in ROWS],
    "item": [str(200 + 37 * row % 11) for row in ROWS],
    "text": [f"title {7 * row % 11}" for row in ROWS],
    "rating": [str(1 + 3 * row % 5) for row in ROWS],
    "half": [str((1 + 3 * row % 9) / 2) for row in ROWS],
    "count": [str(1 + row**3 % 997) for row in ROWS],
    "flag": ["True" if row % 3 else "False" for row in ROWS],
    "label": [str(row * row % 3 % 2) for row in ROWS],
    "ones": ["1" for _ in ROWS],
    "sorted": [str(1 + row // 20) for row in ROWS],
    "serial": [str(50_000 + 13 * row) for row in ROWS],
    "unix": [str(1_650_000_000 + 1000 * row) for row in ROWS],
    "date": [f"2024-01-{1 + row % 28:02}" for row in ROWS],
    "clock": [f"{row % 24}:30" for row in ROWS],
    "kind": ["view" if row % 5 else "cart" for row in ROWS],
}


def assign_roles(columns, **choices):
    """`columns` lists `name:content`, or only the contents for a table without a header. Returns roles by position."""
    names, contents = zip(*(column.rpartition(":")[::2] for column in columns.split()), strict=True)
    sample = [CONTENTS[content] for content in contents]
    roles = RoleAssignment(names if any(names) else None, sample, ColumnSelection(**choices)).roles
    by_position = {position: role for role, position in roles.items()}
    return " ".join(by_position.get(position, "-") for position in range(len(sample)))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("user:user item:item hours:count", "user item value"),
        ("user:user item:item liked:flag title:text", "user item value -"),
        ("user:user item:item title:text listen_count:count year:item", "user item - value -"),
        ("user:user item:item avg_rating:half", "user item -"),
        ("user:user item:item UnitPrice:half", "user item -"),
        ("user:user item:item sessionid:serial", "user item -"),
        ("row_id:serial user:user item:item", "- user item"),
        ("user:user item:item order_no:unix", "user item -"),
        ("user:user item:item rating:rating release_date:date", "user item value -"),
        ("user:user item:item release_date:date watched:date", "user item - time"),
        ("user:user item:item Date:date Time:clock", "user item time time_of_day"),
        ("user:user item:item date:date duration:clock", "user item time -"),
        ("user:user item:item order_date:date ship_date:date", "user item - -"),
        ("username:text user_id:user account_id:serial movie:text movieId:item", "- user - - item"),
        ("user:user hotel_id:item city:text rating:rating", "user item - value"),
        ("user:user bought_on:date title:text", "user time item"),
        ("user:user title:text grade:rating", "user item value"),
        ("session_id:user item_id:item timestamp:unix", "user item time"),
        ("row:user col:item data:rating", "user item value"),
        ("a:user b:item c:rating", "user item value"),
        ("user item rating unix", "user item value time"),
        ("user item count", "user item value"),
        ("sorted serial count", "user item value"),
        ("user unix rating", "user item value"),
        ("date user item flag", "time user item value"),
        ("user item rating text", "user item value -"),
        ("user item rating date clock", "user item value time time_of_day"),
    ],
)
def test_a_column_gets_a_role_on_evidence(columns, expected):
    assert assign_roles(columns) == expected


@pytest.mark.parametrize(
    ("columns", "message", "choices", "expected"),
    [
        ("user:user artist_id:item track_id:serial", "both look like items", {"item": 2}, "user - item"),
        ("user:user order_id:serial rating:rating", "the item column", {"item": 1}, "user item value"),
        ("user:user date:date rating:rating", "the item column", {"item": 1}, "user item value"),
        ("user:user a:rating b:half", "format='wide'", {"item": 1}, "user item value"),
        ("user:user item:item a:rating b:half", "several columns", {"value": "b"}, "user item - value"),
        ("user:user item:item a:rating note:text", "the value column", {"value": False}, "user item - -"),
        ("user:user item:item ref:serial", "the value column", {"value": "ref"}, "user item value"),
        ("label user item", "labels or user ids", {"user": 1, "item": 2}, "value user item"),
        ("ones user serial", "labels or user ids", {"user": 1, "item": 2}, "value user item"),
        ("half user item", "has fractions", {"user": 1, "item": 2}, "value user item"),
        ("user unix item", "times or ids", {"item": 2}, "user time item"),
        ("user item serial", "format='adjacency'", {"value": False}, "user item -"),
        ("user item rating half", "format='wide'", {"value": 3}, "user item - value"),
        ("user item text count", "both look like ids", {"item": 2, "value": 3}, "user - item value"),
        ("user item kind", "value=False", {"value": False}, "user item -"),
        ("user date", "a date is never an id", {"item": 1}, "user item"),
    ],
)
def test_two_readings_are_refused_until_an_option_selects_one(columns, message, choices, expected):
    with pytest.raises(AmbiguousColumnsError, match=message):
        assign_roles(columns)
    assert assign_roles(columns, **choices) == expected


def test_a_refusal_shows_the_columns_with_sample_entries():
    with pytest.raises(AmbiguousColumnsError, match=r"'a' \('1', '4', '2'\), 'b' \('0.5', '2.0', '3.5'\); set value="):
        assign_roles("user:user item:item a:rating b:half")


@pytest.mark.parametrize(
    ("columns", "record", "expected"),
    [
        ("track_id:item user:user artist_id:serial", {"user": "user", "item": "Artist-ID"}, "- user item"),
        ("user:user movie:item", {"user": "user", "item": "track_id"}, "user item"),
        ("rating item user", {"user": 2, "item": 1, "value": 0, "column_count": 3}, "value item user"),
        ("item user", {"user": 1, "item": 0, "value": 2, "column_count": 3}, "item user"),
        ("user item", {"user": 2, "item": 1, "value": 0, "column_count": 3}, "user item"),
    ],
)
def test_the_columns_of_training_apply_where_the_table_has_them(columns, record, expected):
    assert assign_roles(columns, training_columns=record) == expected


def test_a_long_run_of_digits_before_a_letter_is_an_id(tmp_path):
    item = "1" * 200_000 + "x"
    (path := tmp_path / "ratings.csv").write_text(f"ann,{item},4\nbob,jam,2\n")
    assert read_ratings(path).item_ids.tolist() == [item, "jam"]
