import gzip
import json

import pytest
from support import list_triples, run_python

from lasgd.data.tables.table import ColumnRequest

FIRST_LINE = '{"user": 1, "item": "a", "rating": 4}\n'


@pytest.fixture(autouse=True, params=[1, 1 << 20], ids=["line_chunks", "one_chunk"])
def set_chunk_size(request, monkeypatch):
    monkeypatch.setattr("lasgd.io.json_lines._CHUNK_BYTES", request.param)


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\n \n\n"])
@pytest.mark.parametrize("prefix", ["", "\ufeff", "\ufeff\n"])
def test_reviews_are_read_with_any_line_ending_and_compression(read_file, line_ending, prefix):
    records = [
        {"overall": 2, "reviewerID": "007", "asin": "2024-01-31", "unixReviewTime": 1649335380},
        {"asin": "2024-02-01", "overall": 4.5, "reviewerID": "7", "unixReviewTime": 1649335381},
    ]
    content = (prefix + line_ending.join(map(json.dumps, records))).encode()
    for ratings in (read_file(content), read_file(gzip.compress(content), "reviews.jsonl.gz")):
        assert list_triples(ratings) == [("007", "2024-01-31", 2), ("7", "2024-02-01", 4.5)]
        assert ratings.source_columns["time"] == "unixReviewTime"


@pytest.mark.parametrize("value", ['"x"', '[1, "x", {}]', '{"rating": 1}', "NaN", r'"\ud83d"', "9" * 30, '"\t"'])
def test_an_unused_field_can_have_any_value(read_file, value):
    content = FIRST_LINE.replace("}", ', "style": 1}') + f'{{"user": 2, "style": {value}, "item": "b", "rating": 3}}'
    assert list_triples(read_file(content)) == [(1, "a", 4), (2, "b", 3)]


def test_a_field_that_appears_after_the_sample_is_a_column(tmp_path, open_source):
    (path := tmp_path / "a.jsonl").write_text('{"user": 1, "time": null}\n' * 300 + '{"rating": 4.5, "time": 7}\n')
    source = open_source(path)
    assert source.column_names == ["user", "time", "rating"]
    assert set(source.sample[1]) == set(source.sample[2]) == {""}
    columns = source.decode_columns([ColumnRequest("value", 2, "number"), ColumnRequest("time", 1, "time")]).columns
    assert [column.to_pylist() for column in columns.values()] == [[None] * 300 + [4.5], [None] * 300 + [7]]


@pytest.mark.parametrize(
    ("user", "expected"),
    [(2**53 + 1, 2**53 + 1), (2**63 + 1, str(2**63 + 1)), (10**30, str(10**30)), ("007", "007"), (7.0, 7)],
)
def test_large_and_mixed_ids_are_exact(read_file, user, expected):
    ratings = read_file(FIRST_LINE + json.dumps({"user": user, "item": "b", "rating": 3}))
    assert set(list_triples(ratings)) == {(type(expected)(1), "a", 4), (expected, "b", 3)}


@pytest.mark.parametrize("value", ["null", "NaN", '""', '"NA"'])
def test_a_row_with_a_missing_value_is_skipped(read_file, value):
    with pytest.warns(UserWarning, match="skipped 1 row"):
        assert list_triples(read_file(FIRST_LINE + f'{{"user": 2, "item": "b", "rating": {value}}}')) == [(1, "a", 4)]


def test_values_can_be_strings_or_booleans(read_file):
    lines = [json.dumps({"user": 1, "item": item, "rating": value}) for item, value in enumerate([True, "2.5", 3])]
    assert list_triples(read_file("\n".join(lines))) == [(1, 0, 1), (1, 1, 2.5), (1, 2, 3)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"user": 2, "item": "b", "rat', " is not one JSON object"),
        ("[1, 2, 3]", " is not one JSON object"),
        ("null", " is not one JSON object"),
        ('{"user": 2.5, "item": "b", "rating": 3}', ": the field 'user' is an id"),
        ('{"user": 9007199254740993.0, "item": "b", "rating": 3}', ": the field 'user' is an id"),
        ('{"user": 2, "item": ["b"], "rating": 3}', ": the field 'item' must be a number or a string"),
        ('{"user": 2, "item": "b", "rating": "good"}', ": the rating 'good' is not a number"),
        ('{"user": 2, "item": "b", "rating": 3, "rating": 4}', ": a field occurs twice"),
    ],
)
def test_an_error_names_the_line(read_file, line, message):
    with pytest.raises(ValueError, match=f"line 302{message}"):
        read_file(FIRST_LINE * 300 + "\n" + line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"[\n{FIRST_LINE}]", "one JSON array"),
        ("[[1, 2, 3], [4, 5, 6]]", "one JSON array"),
        ("{'user': 1, 'item': 2}\n", "line 1 is not one JSON object"),
        ('{\n"user": 1,\n"item": 2\n}\n', "line 1 is not one JSON object"),
    ],
)
def test_other_json_layouts_are_rejected(read_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_file(content)


def test_delimited_text_can_start_with_a_brace(read_file):
    assert list_triples(read_file("{ab-12},5,4\n{cd-34},6,3\n", header=False)) == [("{ab-12}", 5, 4), ("{cd-34}", 6, 3)]


def test_pandas_is_not_imported(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(FIRST_LINE + '{"user": "b", "item": 2, "rating": "3"}')
    script = "import sys, lasgd; print(len(lasgd.read_ratings(sys.argv[1])), 'pandas' in sys.modules)"
    assert run_python("-c", script, path).stdout.split() == ["2", "False"]
