import pytest
from support import list_triples


@pytest.mark.parametrize(
    "content",
    [
        "1 10 30\n2\n3 20\n",
        "# a note\n1\t10\t30\r\n\r\n3\t20",
        'user,items\n1,10,"30"\n3,20,\n',
        "1: 10  30\n3: 20\n",
    ],
)
def test_each_line_has_a_user_and_their_items(read_file, content):
    assert list_triples(read_file(content, format="adjacency")) == [(1, 10, 1), (1, 30, 1), (3, 20, 1)]


def test_a_quoted_user_that_starts_with_a_hash_is_kept(read_file):
    ratings = read_file('1,10\n"# 1 fan",20\n3,20\n', format="adjacency")
    assert ratings.user_ids.tolist() == ["# 1 fan", "1", "3"]


def test_lines_that_start_with_their_item_count_are_numbered_from_zero(read_file):
    assert list_triples(read_file("1 7\n0\n2 7 8\n1 9\n", format="adjacency")) == [
        (0, 7, 1),
        (2, 7, 1),
        (2, 8, 1),
        (3, 9, 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\t10,30\n3\t20,21\n", "line 1: .* may be one item or several"),
        ("1 10:1 30:1\n", "line 1: '10:1'"),
        ("1 10\n#3 20\n", "line 2: .*comments="),
        ("ann,jam\n# 1 fan,tea\nbob,tea\n", "line 2: .*comments="),
        ("1\n2\n", "no ratings"),
    ],
)
def test_an_ambiguous_list_is_refused(read_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_file(content, format="adjacency")
