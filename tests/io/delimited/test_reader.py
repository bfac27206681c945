import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import list_triples

import lasgd

TRIPLES = [(1, 20, 4.5), (5, 10, 0.0), (5, 30, 2.0)]
# Excludes ids that are documented to be read differently: padded ids, floats, escaped formulas and comments.
FILE_IDS = st.integers(-5, 10**19).map(str) | st.from_regex(r'\A[0aN][0-9A,;"é|: ]{0,4}[07A"]\Z')


@pytest.mark.parametrize("separator", [",", "\t", ";", " ", "::", "|", "   ", ", ", " ; ", " \t", " :: "])
@pytest.mark.parametrize("header", ["", "userId,movieId,rating\n", "a,b,c\n"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_every_separator_header_and_line_ending_gives_the_same_ratings(read_file, separator, header, line_ending):
    content = (header + "5,10,0\n1,20,4.5\n5,30,2").replace(",", separator).replace("\n", line_ending)
    assert list_triples(read_file(content)) == TRIPLES


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff5,10,0\n1,20,4.5\n5,30,2\n",
        '"User-ID";"ISBN";"Book-Rating"\n"5";"10";"0"\n"1";"20";"4.5"\n"5";"30";"2"\n',
        '5, "10", 0\n1, "20", 4.5\n5, "30", 2\n',
        "5,10,0,\n1,20,4.5,\n5,30,2,\n",
        "5,10,0,\n1,20,4.5\n5,30,2,,\n",
        "5,10,0\n1,20,4.5,\n5,30,2\n",
        'user;item;rating;\n5;10;0;\n1;"20";4.5\n5;30;"2";\n',
        "user,item,rating\n5,10,0,\n1,20,4.5,\n5,30,2,\n",
        "\n\n5,10,0\n\n,,\n1,20,4.5\n  \n5,30,2\n,,\n\n",
        "# made today\n5,10,0\n# one, two, three\n1,20,4.5\n#note\n5,30,2\n",
        "# item user rating\n10 5 0\n20 1 4.5\n30 5 2\n",
        "Ratings, autumn\n\nuser,item,rating\n5,10,0\n1,20,4.5\n5,30,2\n",
        "Ratings;;\n5;10;0\n1;20;4.5\n5;30;2\n",
        "sep=;\nuser;item;rating\n5;10;0\n1;20;4,5\n5;30;2\n",
        "5 10 0,0\n1 20 4,5\n5 30 2,0\n",
        "user,item,0\n5,10,0\n1,20,4.5\n5,30,2\n",
        "5;10;0,0\n1;20;4,5\n5;30;2,0\n",
        'SCORE,Title,movie_id,UserID\n0,A,10,5\n4.5,"B, the\nsequel",20,1\n2,C,30,5\n',
        ",u,i,r\n0,5,10,0\n1,1,20,4.5\n2,5,30,2\n",
        ",0,1,2\n0,5,10,0\n1,1,20,4.5\n2,5,30,2\n",
        '"user" "item" "rating"\n"1" 5 10 0\n"2" 1 20 4.5\n"3" 5 30 2\n',
        "5,10,964982703,0\n1,20,964982704,4.5\n5,30,964982705,2\n",
        "5,10,0,31/01/2024\n1,20,4.5,01/02/2024\n5,30,2,02/02/2024\n",
        "5.0,10.0,0.0\n1.0,20.0,4.5\n5.0,30.0,2.0\n",
        "  5  10  0\n  1  20  4.5 \n  5  30  2\n",
        "%%MatrixMarket matrix coordinate real general\n% note\n2000000000 30 3\n5 10 0\n1  20 4.5\n5 30 2",
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_common_dialects_give_the_same_ratings(read_file, content, line_ending):
    assert list_triples(read_file(content.replace("\n", line_ending))) == TRIPLES


def test_line_endings_may_change_after_the_sample(read_file):
    head = "user,item,rating\r\n" + "".join(f"{user},7,3\r\n" for user in range(20_000))
    assert list_triples(read_file(head + "1,8,1\r1,9,2\n\r\n"))[1:4] == [(1, 7, 3), (1, 8, 1), (1, 9, 2)]
    with pytest.raises(ValueError, match="line 20,003: the rating 'x'"):
        read_file(head + "1,8,1\r1,9,x\r\n")


@pytest.mark.parametrize(("head_suffix", "last_suffix"), [("", ",,"), (",", "")])
def test_trailing_separators_may_change_after_the_sample(read_file, head_suffix, last_suffix):
    head = "".join(f"7,{item},3{head_suffix}\n" for item in range(500))
    assert list_triples(read_file(f"{head}8,1,2{last_suffix}\n"))[-2:] == [(7, 499, 3), (8, 1, 2)]
    with pytest.raises(ValueError, match="line 502 has 2 fields"):
        read_file(f"{head}8,1,2{last_suffix}\n8,2\n")


def test_ids_are_read_verbatim(read_file):
    content = f'007,NA,1\n7,"a, ""b""",2\n{2**64}," x",3\n7,12" single,4\n'
    assert list_triples(read_file(content)) == [
        ("007", "NA", 1),
        (str(2**64), " x", 3),
        ("7", '12" single', 4),
        ("7", 'a, "b"', 2),
    ]
    assert list_triples(read_file('"1";"\\"88\\"";"3"\n"1";"x";"2"\n')) == [(1, '"88"', 3), (1, "x", 2)]
    assert list_triples(read_file("a:b::c d::1\n")) == [("a:b", "c d", 1)]


def test_a_text_id_after_many_numbers_makes_the_column_text(read_file):
    ratings = read_file("".join(f"{user % 70_000},{user // 70_000},3\n" for user in range(700_000)) + "x1,0,4\n")
    assert ratings.shape == (70_001, 10)
    assert ratings.user_ids[-1] == "x1"


@pytest.mark.parametrize("quote", ["", '"'])
def test_the_last_chunk_can_change_the_type_of_a_column(read_file, quote, monkeypatch):
    monkeypatch.setattr("lasgd.io.delimited.fields._CHUNK_BYTES", 20)
    rows, head = [(user, 7, user % 5) for user in range(40)], f"{quote}0{quote};7;0\n"
    head += "".join(f"{user};{item};{value}\n" for user, item, value in rows[1:])
    assert list_triples(read_file(head + "\n" * 50 + "# note\n" * 20 + f";;\n{2**40};7;2,5\n")) == [
        *rows,
        (2**40, 7, 2.5),
    ]
    assert read_file(head + "007;-0;1\n").shape == (41, 2)
    with pytest.raises(ValueError, match=r"line 2: .*both points and commas"):
        read_file(head.replace("1;7;1", "1;7;1.000", 1) + "50;7;2,5\n")
    with pytest.raises(ValueError, match="line 41: the rating 'x'"):
        read_file(head + "50;7;x\n")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("1;2;1,234\n", {"decimal": "."}, [(1, 2, 1234)]),
        ("1;2;1.000,5\n", {"decimal": ","}, [(1, 2, 1000.5)]),
        ("1,2,3\n#1,3,4\n", {"comments": True}, [(1, 2, 3)]),
        ("1,2,3\n#1,3,4\n", {"comments": False}, [("#1", 3, 4), ("1", 2, 3)]),
        (b"1,caf\xe9,3\n", {"encoding": "latin-1"}, [(1, "café", 3)]),
        ("1,2,3\n".encode("utf-16"), {"encoding": "utf-16"}, [(1, 2, 3)]),
        ("who,what\nann,jam\n", {"header": True}, [("ann", "jam", 1)]),
        ("1~2~3\n", {"sep": "~"}, [(1, 2, 3)]),
    ],
)
def test_an_option_resolves_an_ambiguous_file(read_file, content, options, expected):
    assert list_triples(read_file(content, **options)) == expected


@settings(max_examples=400)
@given(
    cells=st.dictionaries(
        st.tuples(FILE_IDS, FILE_IDS), st.integers(-20, 20).map(lambda n: n / 2), min_size=1, max_size=8
    ),
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    preamble=st.sampled_from(["", "\ufeff", "# a note\n", "\n\n", "My ratings\n"]),
    has_decimal_comma=st.booleans(),
)
def test_a_file_from_the_csv_module_round_trips(
    tmp_path_factory, cells, order, separator, quoting, line_ending, preamble, has_decimal_comma
):
    decimal, text = "," if has_decimal_comma and separator == ";" else ".", io.StringIO()
    rows = [["UserID", "movie_id", "Rating", "note"]]
    rows += [[*pair, str(value).replace(".", decimal), "x"] for pair, value in cells.items()]
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_ending)
    writer.writerows([row[index] for index in order] for row in rows)
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_bytes((preamble + text.getvalue()).encode())
    assert list_triples(lasgd.read_ratings(path)) == list_triples(
        lasgd.Ratings(*zip(*cells, strict=True), list(cells.values()))
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=1500)
@given(st.text('12a,;:" \t\n\r#\\.', max_size=40))
def test_any_text_gives_ratings_or_an_error_that_names_the_file(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.encode())
    try:
        is_acceptable = len(lasgd.read_ratings(path)) > 0
    except ValueError as error:
        is_acceptable = str(error).startswith(str(path))
    assert is_acceptable
