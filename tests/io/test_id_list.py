import gzip

import pytest

from lasgd.io.id_list import read_id_list


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        ("item\n", []),
        ("\ufeff7\n\n 8 \n", [7, 8]),
        ("7.0\n8.0", [7, 8]),
        ("007\nNA\n#1\n# 2\n", ["007", "NA", "#1", "# 2"]),
        ('"a, b"\n"c ""d"""\n" e"\n"Heroes" Live\n', ["a, b", 'c "d"', " e", '"Heroes" Live']),
        ("Book Club\nBook, The\n", ["Book Club", "Book, The"]),
        ("Book, The\nFilm, A\n", ["Book, The", "Film, A"]),
        ("'=x\n'y\n", ["=x", "'y"]),
        ('"movieId"\n7\nmovieId\n8\n', ["7", "8"]),
        ('user,rank,item,score\nann,1,"a, b",0.5\nann,2,\'=x,0.25\n', ["a, b", "=x"]),
        ("\ntitle\tmovieId\nUp, Again\t7.0\nNone\t\nDown\t8.0\n", [7, 8]),
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_ids_are_decoded_like_those_of_a_ratings_file(tmp_path, content, expected, line_ending):
    (path := tmp_path / "items.txt.gz").write_bytes(gzip.compress(content.replace("\n", line_ending).encode()))
    assert list(map(str, read_id_list(path).to_pylist())) == list(map(str, expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"caf\xe9\n", "the file is not UTF-8"),
        (b'a\n"b\nc\n', "line 2: .*quote"),
        (b'a\n"b\nc\nd"\n', "line 2: .*quote"),
        (b"1\n9.78014E+12\n", "line 2: a spreadsheet has rounded"),
        (b"item,score\n1,2\n3\n", "line 3 has 1 fields"),
    ],
)
def test_an_invalid_list_raises_an_error_with_the_path(tmp_path, content, message):
    (path := tmp_path / "items.txt").write_bytes(content)
    with pytest.raises(ValueError, match=rf"items\.txt: {message}"):
        read_id_list(path)
