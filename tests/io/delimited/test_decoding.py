"""Checks the columns that the reader returns, before any roles are inferred or rows are skipped."""

import time
import tracemalloc

import numpy as np
import pytest

from lasgd.data.ids.dictionary_column import expand_column
from lasgd.data.tables.missing import compute_missing_mask
from lasgd.data.tables.selection import ColumnSelection
from lasgd.data.tables.table import ColumnRequest
from lasgd.io.delimited.dialect import MAX_ROW_BYTES, TextOptions
from lasgd.io.delimited.reader import DelimitedReader
from lasgd.io.table_reader import ReadOptions

# More rows than the sample has.
NUMERIC_ROWS = "".join(f"{user},7,3\n" for user in range(300))
TEXT_ROWS = "".join(f"u{user},jam,3\n" for user in range(300))


def decode_table(content, column_types=("id", "id", "number"), **options):
    source = DelimitedReader().open_table(content.encode(), ReadOptions(ColumnSelection(), TextOptions(**options)))
    column_types = column_types[: len(source.sample)]
    return source.decode_columns([ColumnRequest(str(index), index, name) for index, name in enumerate(column_types)])


def list_entries(column):
    """Returns None for each missing entry."""
    entries = column.tolist() if isinstance(column, np.ndarray) else expand_column(column).to_pylist()
    if (is_missing := compute_missing_mask(column)) is None:
        return entries
    return np.where(is_missing, None, np.array(entries, object)).tolist()


def decode_rows(content, *arguments, **options):
    return list(zip(*map(list_entries, decode_table(content, *arguments, **options).columns.values()), strict=True))


@pytest.mark.parametrize("marker", ["NA", "n/a", "NaN", "nULL", "None", "\\N", "#N/A", '"NA"', ""])
@pytest.mark.parametrize("value", ["4.5", '"4,5"'])
def test_a_marker_is_a_missing_value_but_a_valid_id(marker, value):
    rows = decode_rows(f"ann,jam,{marker}\nNA,null,{value}\n#N/A,None,{marker}\n")
    assert rows == [("ann", "jam", None), ("NA", "null", 4.5), ("#N/A", "None", None)]


@pytest.mark.parametrize(("true", "false"), [("TRUE", "false"), ("Yes", "no"), ("t", "F"), ("True", "0")])
@pytest.mark.parametrize("header", ["", "a,b,c\n"])
def test_booleans_are_one_and_zero(true, false, header):
    rows = decode_rows(f"{header}ann,jam,{true}\nbob,tea,NA\ncy,pie,{false}\n")
    assert rows == [("ann", "jam", 1), ("bob", "tea", None), ("cy", "pie", 0)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1;2;1.200\n1;3;7\n1;4;4.5\n", [1.2, 7, 4.5]),
        ("1;2;1.200\n1;3;7.000\n", [1.2, 7]),
        ("1,2,1.200\n1,3,7\n", [1.2, 7]),
        ("1;2;1.200\n" + "1;3;7\n" * 300 + "1;4;0.125\n", [1.2, *[7] * 300, 0.125]),
    ],
)
def test_a_point_is_decimal_where_the_file_settles_it(content, expected):
    assert [row[2] for row in decode_rows(content)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user,item,rating\n17850.0,a,1\n,b,2\n,,\n,,NA\n", [(17850, "a", 1), (None, "b", 2), (None, None, None)]),
        ("user,item,rating,note\n,,,x\n,,,\n1,a,2,\n", [(None, None, None), ("1", "a", 2)]),
        ("user,item,rating\nann,,\nbob,jam,2\n", [("ann", None, None), ("bob", "jam", 2)]),
        ("# 1 fan,jam,4\nann,tea,2\n# a, b, c\n", [("# 1 fan", "jam", 4), ("ann", "tea", 2)]),
        ('"# a",jam\n"#b",tea\nann,pie\n', [("# a", "jam"), ("#b", "tea"), ("ann", "pie")]),
        ('user,item,rating\n# a,"b\n#a,jam,1\n#b,tea,2\n', [("#a", "jam", 1), ("#b", "tea", 2)]),
        ("#a,b,c\nann,jam,1\n", [("ann", "jam", 1)]),
        ('user,item\nann,jam\n\ufeff"user","item"\nbob,tea\nUSER,ITEM\n', [("ann", "jam"), ("bob", "tea")]),
        ("a,b,c\nann,jam,1\n\ufeffa,b,c\na,b,2\n", [("ann", "jam", 1), ("a", "b", 2)]),
        (",user,item\n0,ann,5\n,user,item\n0,bob,6\n", [(0, "ann", 5), (0, "bob", 6)]),
        ("\ufeff1,2,3\n\ufeff4,5,6\n", [(1, 2, 3), (4, 5, 6)]),
        ('1,2,3,"Good\nI have 1, 2, 3, or 4"\n4,5,1,"a\n\n# b,c\n,,,\n"\n', [(1, 2, 3), (4, 5, 1)]),
        ('ann,"Heroes" Live,1\n', [("ann", '"Heroes" Live', 1)]),
        (
            'DOMAIN\\user,"\\"a\\" b",1\nC:\\dir\\,"C:\\dir\\",2\n',
            [("DOMAIN\\user", '"a" b', 1), ("C:\\dir\\",) * 2 + (2,)],
        ),
        ('"\\\\server\\x","\\"a",1\n', [("\\\\server\\x", '"a', 1)]),
        ('"a\\\\b","\\"c\\\\",1\n', [("a\\b", '"c\\', 1)]),
        ("ann\ta,b,c,d\t1\nbob\te,f,g,h\t2\n", [("ann", "a,b,c,d", 1), ("bob", "e,f,g,h", 2)]),
        ("1,\t2,\t3\n4,\t5,\t1\n", [(1, 2, 3), (4, 5, 1)]),
        ("ann,jam\nbob,tea\n", [("ann", "jam"), ("bob", "tea")]),
        ("ann,jam,1,note\nbob,tea,2,\n", [("ann", "jam", 1), ("bob", "tea", 2)]),
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_exactly_the_data_rows_are_returned(content, expected, line_ending):
    assert decode_rows(content.replace("\n", line_ending)) == expected


def test_rows_after_the_sample_are_classified_like_those_in_it():
    content = f"a,b,c\n{TEXT_ROWS}\ufeffa,b,c\n# x, y, z\n,,\n# fan,tea,2\n"
    assert decode_rows(content)[299:] == [("u299", "jam", 3), ("# fan", "tea", 2)]
    assert decode_table(content).locate_row(300) == "line 305"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1;2;7\n1;3;1.200\n", "line 2: .*decimal="),
        ("a;b;1.200\nc;d;7\n", "line 1: .*decimal="),
        ("1;2;1.200.000\n", "line 1: .*decimal="),
        (NUMERIC_ROWS.replace(",", ";") + "1;3;1.000\n", "line 301: .*decimal="),
        ("1;2;1.200\n" * 300 + "1;3;7\n", "line 1: .*decimal="),
        ("1,2,4\n1,3,5\n1,4,yes\n", "line 3: the rating 'yes'"),
        (NUMERIC_ROWS + "# 1,2,3\n", "line 301: .*comments="),
        ("ann,jam\n# bob,tea\n", "line 2: .*comments="),
        ("a,1\nb,2\nc,3\nd,4A\n#e,5B\n", "line 5: .*comments="),
        ("user,item\nann,jam\nitem,user\ntea,bob\n", "line 3 looks like the header"),
        ("1,2\n" * 300 + "user,item\n3,4\n", "line 301 looks like the header"),
        ("ann,jam,1\nuser,item,rating\nbob,tea,2\n", "line 1 looks like a rating.*header="),
        ('1,a,3\n2,"b,4\n3,c,5\n4,d",1\n', "line 2: .*line 4.*stray"),
        (TEXT_ROWS + '"ann,b,4\nbob",d,1\n', "line 301: .*stray"),
        ('1,2,3,"open\n4,5,1,12"\n', "line 1: .*stray"),
        ('ann,"jam\nbob,tea"\ncy,pie\n', "line 1: .*stray"),
        ('1 "a 3\n2 b" 4\n', "line 1: .*stray"),
        ('1,"a,3\n2,"b",4\n', "line 1: .*quote"),
        ("0 215 489 656\n1 989 480\n2 215 656\n", "line 1 has 4 fields.*format='adjacency'"),
        ("ann jam tea pie\nbob jam\ncy tea\n", "line 1 has 4 fields.*format='adjacency'"),
        ("user,item\nann\nbob,jam\ncy,tea\n", "line 2 has 1 fields"),
        ("who,what\nann,jam\n", "line 1 may be a header"),
        ("user,thing\nann,jam\n", "line 1 may be a header"),
        ("kunde,ware\nu1,i1\nu2,i2\n", "line 1 may be a header"),
        ("kunde,ware\n" + "ann,jam\nbob,tea\n" * 3, "line 1 may be a header"),
        ("userId,215,352\n1,4,5\n", "line 1 may be a header"),
    ],
)
def test_an_ambiguous_file_is_refused(content, message):
    with pytest.raises(ValueError, match=message):
        decode_table(content)


def test_ids_from_a_float_column_with_decimal_commas_are_integers():
    assert decode_rows("user;item;rating\n7,0;a;1\n;b;2\n8,0;c;3\n") == [(7, "a", 1), (None, "b", 2), (8, "c", 3)]


def test_options_resolve_ambiguous_rows():
    assert decode_rows("1;2;1.200\n1;3;7\n", decimal=",") == [(1, 2, 1200), (1, 3, 7)]
    assert decode_rows("# a,b\nc,d\n", comments=False) == [("# a", "b"), ("c", "d")]
    assert decode_rows("# a,b\nc,d\n", comments=True) == [("c", "d")]
    assert decode_rows("who,what\nann,jam\n", header=False) == [("who", "what"), ("ann", "jam")]


@pytest.mark.parametrize("first_name", ["", "user"])
def test_a_long_header_may_have_numeric_names(first_name):
    names = ",".join(str(10**15 + item) for item in range(5000))
    content = f"{first_name},{names}\nann,1{',' * 4999}\nbob{',NA' * 4999},2\n"
    rows = decode_rows(content, ["id", *["number"] * 5000], header=True)
    assert rows == [("ann", 1, *[None] * 4999), ("bob", *[None] * 4999, 2)]


@pytest.mark.parametrize("row_count", [0, 300])
@pytest.mark.parametrize(
    ("prefix", "filler", "suffix"), [("", "1", ""), ("", "x", ""), ('"', "x", '\n"'), ("", " ", "1")]
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_the_row_limit_is_exact(row_count, prefix, filler, suffix, line_ending):
    def create_content(row_bytes):
        row = f"4,5,2,{prefix}".ljust(row_bytes - len(suffix), filler) + suffix
        return line_ending.join(["user,item,rating,note", *["1,2,3,4"] * row_count, row, *["1,2,3,4"] * 99])

    assert decode_rows(create_content(MAX_ROW_BYTES))[row_count] == (4, 5, 2)
    with pytest.raises(ValueError, match=f"line {row_count + 2}: .*8 MiB"):
        decode_table(create_content(MAX_ROW_BYTES + 1))


@pytest.mark.parametrize(
    "template", ["1,{space}2{space},3\n", "{newline}1,2,3\n", "1,2,3{comma}\n", '{quote}a",2,3\n', "{comma}\n1,2,3\n"]
)
@pytest.mark.parametrize("head", ["user,item,rating\n", NUMERIC_ROWS])
def test_long_runs_of_one_character_take_linear_time(template, head):
    count = 500_001
    row = template.format(space=" " * count, newline="\n" * count, comma="," * count, quote='"' * count)
    start_time = time.process_time()
    assert decode_rows(head + row + "4,5,1\n")[-2][1:] == (2, 3)
    # A quadratic algorithm takes minutes.
    assert time.process_time() - start_time < 10


@pytest.mark.parametrize("row", ["1234567,123456,3\n", "u1234567,123456,3\n"])
def test_padding_does_not_copy_the_file(row, monkeypatch):
    monkeypatch.setattr("lasgd.io.delimited.fields._CHUNK_BYTES", 1 << 16)
    decode_table(row)

    def measure_peak_bytes(content):
        tracemalloc.start()
        decode_table(content)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        # `decode_table` encodes the content.
        return peak_bytes - len(content)

    content = row * 200_000
    assert measure_peak_bytes(content.replace(",", ", ")) < measure_peak_bytes(content) + len(content) / 4
