import numpy as np
import pytest
from support import list_triples


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_rows_belong_to_the_item_above_them(read_file, line_ending):
    content = "\ufeff7:\n1,3,2005-09-06\n2,5,2005-05-13 10:30\n\n8:\n9:\n1,4,2004-01-02"
    ratings = read_file(content.replace("\n", line_ending))
    assert list_triples(ratings) == [(1, 7, 3), (1, 9, 4), (2, 7, 5)]
    assert np.array_equal(ratings.times, np.array(["2005-09-06", "2004-01-02", "2005-05-13T10:30"], "datetime64"))


def test_rows_without_ratings_are_events(read_file):
    ratings = read_file("7:\n1,2005-09-06\n8:\n2,2005-05-13\n")
    assert (list_triples(ratings), ratings.has_values) == ([(1, 7, 1), (2, 8, 1)], False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7:\n1,3\n2,4\n8:\n1,good\n", "line 5: the rating 'good'"),
        ("7:\n1,3\n\n2,4\n8:\n1,5\n", "blank lines"),
        ("7:\n1,3,4\n", "got 3 fields"),
    ],
)
def test_an_invalid_block_is_refused(read_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_file(content)
