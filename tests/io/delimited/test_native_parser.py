import random
import warnings

import numpy as np
import pytest

from lasgd.data.ratings import Ratings
from lasgd.data.tables.ratings_table import RatingsTable
from lasgd.data.tables.selection import ColumnSelection
from lasgd.io.delimited import native_parser, reader
from lasgd.io.delimited.builders import INTEGER_BUILDERS, DateBuilder, DecimalBuilder
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.table_reader import ReadOptions

ID_FORMATS = ["{}", "-{}", "{}000000000", "u{}", '"u{}"', '"{}"', "0{}", "{}.0", "é {}", '"a, ""{}"""', "x" * 14 + "{}"]
VALUE_FORMATS = ["{}", "{}.5", "-0.{}", '"{}.25"', "{}.200", "{}e-1", "0.{}23456789012", '"{},5"']
TIME_FORMATS = ["10000000{:02}", "10000000{:02}000", "20{:02}-01-31", '"20{:02}-01-31 10:00:00"', "1/13/20{:02}"]
IRREGULAR_FIELDS = [
    *[
        "",
        " ",
        " 1",
        "1 ",
        "\t1",
        "007",
        "-0",
        "-",
        "+1",
        "1.",
        ".5",
        "1.0",
        "1e3",
        "1-2",
        "1.2.3",
        "2147483648",
        "9" * 20,
    ],
    *["x", "NA", "true", "inf", "user", "#3", "# 3", "'=a", "it's", "9.78E+12", "\ufeff1", "\0", "\udcff", ":", "a\\"],
    *[
        '"2"',
        '""',
        '" 2 "',
        ' "2"',
        '"2" ',
        '"',
        'a"b',
        '"a"b',
        '"a\\"b"',
        '"a\nb"',
        '"a\rb"',
        '"#"',
        "1\r2",
        "y" * 300,
    ],
]
IRREGULAR_LINES = [
    "",
    ",,,,",
    '"","","","",""',
    " , , , , ",
    "# note",
    "1,2",
    "1,2,3,4,5,6",
    " 1,2,3,4,5",
    "1,2,3,4,5 ",
]
LAYOUTS = [["user", "item", "rating", "timestamp", "note"], ["order_id", "rating", "item", "user", "timestamp"]]


def create_content(rng):
    names = rng.choice(LAYOUTS)
    formats = [rng.choice({"rating": VALUE_FORMATS, "timestamp": TIME_FORMATS}.get(name, ID_FORMATS)) for name in names]
    rows = [[template.format(rng.randrange(1, 30)) for template in formats] for _ in range(40)]
    for _ in range(rng.choice([0, 1, 1, 2])):
        rng.choice(rows)[rng.randrange(5)] = rng.choice(IRREGULAR_FIELDS)
    lines = list(map(",".join, rows))
    if rng.random() < 0.2:
        lines.insert(rng.randrange(41), rng.choice([*IRREGULAR_LINES, ",".join(names), ",".join(names[::-1])]))
    preamble, trailer = rng.choice(["", "\ufeff", "# about\n\n"]), rng.choice(["", "\n", "\n\n"])
    text = preamble + "\n".join([",".join(names), *lines]) + trailer
    text = text.replace(",", rng.choice([",", ",", ",", ", ", "::", " ", " \t", "\t", ";"]))
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode(errors="surrogateescape")


def read_result_or_error(open_source, content, text_options):
    options = ReadOptions(ColumnSelection(), text_options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            table = RatingsTable.from_source(open_source(content, options), options.selection)
            entries = table.to_entries()
            ratings = Ratings._from_entries(entries, "max", table.source_columns)
        except ValueError as error:
            return str(error)
    arrays = (*ratings.triples(), ratings.user_ids, ratings.item_ids, ratings.times)
    messages = [str(warning.message) for warning in caught], str(table.time_error)
    last_row = table.locate_row(len(entries.users) - 1)
    return table.source_columns, last_row, messages, [repr(np.asarray(array).tolist()) for array in arrays]


@pytest.fixture
def arrow_calls(monkeypatch):
    """Lists the calls of the Arrow parser, and makes the native parser split small files among three threads."""
    calls, parse_columns = [], reader.parse_columns
    monkeypatch.setattr(
        reader, "parse_columns", lambda *arguments: calls.append(arguments) or parse_columns(*arguments)
    )
    monkeypatch.setattr(native_parser, "_CHUNK_BYTES", 200)
    monkeypatch.setattr(native_parser, "choose_thread_count", lambda _: 3)
    return calls


def test_the_native_parser_and_the_arrow_parser_agree(instruction_set, arrow_calls):
    rng, native_count = random.Random(instruction_set), 0
    for _ in range(400):
        content = create_content(rng)
        options = TextOptions(decimal=rng.choice([None] * 8 + [".", ","]), comments=rng.choice([None, None, False]))
        expected = read_result_or_error(reader.open_text_source, content, options)
        arrow_calls.clear()
        assert read_result_or_error(reader.DelimitedReader().open_table, content, options) == expected, content
        native_count += not arrow_calls and not isinstance(expected, str)
    assert native_count > 100


@pytest.mark.parametrize(
    ("row", "user", "value"),
    [
        ("5000000000,1,2", 5_000_000_000, 2),
        ('"ann, ""A""",1,"2.5"\r', 'ann, "A"', 2.5),
        (" é , 1 , 25e-1", "é", 2.5),
        ("07,1,-0.125", "07", -0.125),
    ],
)
def test_a_late_row_changes_the_column_type_without_the_arrow_parser(read_file, arrow_calls, row, user, value):
    ratings = read_file("".join(f"{index},1,4\n" for index in range(10, 310)) + row)
    expected = {type(user)(index): 4 for index in range(10, 310)} | {user: value}
    assert dict(zip(ratings.triples()[0].tolist(), ratings.values.tolist(), strict=True)) == expected
    assert not arrow_calls


def test_an_id_whose_only_row_is_skipped_is_not_listed(read_file, arrow_calls):
    with pytest.warns(UserWarning, match="skipped 1 row"):
        ratings = read_file("user,item,rating\n7,a,1\n,b,2\nbob,c,NA\n8,d,3\n")
    assert (ratings.user_ids.tolist(), ratings.item_ids.tolist(), arrow_calls) == ([7, 8], ["a", "d"], [])


def test_dates_are_those_that_numpy_parses():
    seconds = np.random.default_rng(0).integers(-30_610_224_000, 253_402_300_800, 20_000)
    times = (seconds * 1_000_000 + seconds % 999_983).view("datetime64[us]").astype(str).tolist()
    texts = [time[: (10, 19, 21, 23, 26)[row % 5]] for row, time in enumerate(times)] + ["", "2000-02-29"]
    content = "".join(f"1,{text}{'Z' * (len(text) in (19, 23))}\n" for text in texts).encode()
    columns = native_parser.parse_regular_rows(content, 0, ",", 2, {1: [DateBuilder]})
    assert np.array_equal(columns[1], np.array(texts, "datetime64[us]"), equal_nan=True)


@pytest.mark.parametrize(
    "text",
    [
        *[
            "1900-02-29",
            "2023-04-31",
            "2023-00-01",
            "2023-13-01",
            "2023-01-00",
            "0099-01-01",
            "2023/01/01",
            "2023-01-0:",
        ],
        *(f"2023-01-01{clock}" for clock in ["Z", " 24:00:00", " 00:60:00", " 00:00:60", " 00:00", "_00:00:00"]),
        *(f"2023-01-01 00:00:00{suffix}" for suffix in [".", ".1234567", "+01", ".5+01", "ZZ"]),
    ],
)
def test_other_times_are_not_parsed_as_simple_dates(text):
    assert native_parser.parse_regular_rows(f"1,{text}".encode(), 0, ",", 2, {1: [DateBuilder]}) is None


def test_decimals_become_the_nearest_float_in_every_chunk():
    rng, row_count = np.random.default_rng(0), 50_000
    integers = rng.integers(-(10**7) + 1, 10**7, row_count) // 10 ** rng.integers(0, 7, row_count)
    texts = [f"{integer + rng.random() * 0.4:.{row % 9}f}" for row, integer in enumerate(integers)]
    content = "".join(f"{row}::{text}\n" for row, text in enumerate(texts)).encode()
    columns = native_parser.parse_regular_rows(content, 0, "::", 2, {0: INTEGER_BUILDERS, 1: [DecimalBuilder]})
    assert np.array_equal(columns[0], range(row_count))
    assert np.array_equal(columns[1], np.array(texts, np.longdouble).astype(np.float32))


@pytest.mark.parametrize(
    "irregular_rows", ["9" * 19 + ",1,1", "1,1", "1,1,1,1", "1,1\n1,1,1,1", "1,1,0.123456789", "", "01,1,1", "," * 999]
)
def test_one_irregular_row_makes_the_native_parser_decline_the_file(irregular_rows):
    head, factories = b"1,2,3\n" * 50_000, {0: INTEGER_BUILDERS, 2: [DecimalBuilder]}
    assert len(native_parser.parse_regular_rows(head + b"4,5,6", 0, ",", 3, factories)[0]) == 50_001
    assert native_parser.parse_regular_rows(head + irregular_rows.encode() + b"\n4,5,6", 0, ",", 3, factories) is None
