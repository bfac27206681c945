import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lasgd
from lasgd.io.delimited.dialect import normalize_text


def read_fields_or_error(content, separator):
    try:
        text = normalize_text(content.replace(",", separator).encode(), "utf-8", separator)
    except ValueError as error:
        return str(error)
    records = [(line, [field.replace(separator, ",") for field in fields]) for line, fields in text.iterate_records()]
    return records, text.has_literal_quotes, len(text.multiline_offsets)


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(['"', '"a"', '"a,b"', '""', "a", ",", ",", "\n", "\r\n", "#"])).map("".join))
def test_quotes_mean_the_same_with_a_separator_of_one_byte_or_two(content):
    assert read_fields_or_error(content, ",") == read_fields_or_error(content, "::")


@given(st.lists(st.lists(st.text('a", \t#é'), min_size=2, max_size=4), min_size=1), st.sampled_from([",", " ,\t"]))
def test_quoted_fields_are_read_verbatim(rows, separator):
    csv.writer(output := io.StringIO(), delimiter="|", quoting=csv.QUOTE_ALL).writerows(rows)
    text = normalize_text(output.getvalue().replace("|", separator).encode(), "utf-8", ",")
    assert [fields for _, fields in text.iterate_records()] == rows


@pytest.mark.parametrize("line_break", ["\r", "\n", "\r\n"])
@pytest.mark.parametrize("row_ending", ["\n", "\r\n"])
def test_a_quoted_line_break_is_kept_and_counts_as_one_line(tmp_path, line_break, row_ending):
    path, rows = tmp_path / "ratings.csv", ["user,item,rating", f'"a{line_break}b",x,1', "c,y,2"]
    path.write_text(row_ending.join(rows), newline="")
    assert lasgd.read_ratings(path).user_ids.tolist() == [f"a{line_break}b", "c"]
    path.write_text(row_ending.join([*rows, "d,z,good"]), newline="")
    with pytest.raises(ValueError, match="line 5: "):
        lasgd.read_ratings(path)
