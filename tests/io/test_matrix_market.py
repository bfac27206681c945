import io

import pytest
import scipy.io
import scipy.sparse
from support import list_triples

import lasgd
from lasgd import Ratings


def test_symmetric_and_pattern_files_are_read(read_file):
    assert list_triples(read_file("%%MatrixMarket matrix coordinate integer symmetric\n3 3 1\n3 1 4\n")) == [
        (1, 3, 4),
        (3, 1, 4),
    ]
    assert not read_file("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n3 1\n").has_values


def test_an_entry_above_the_diagonal_is_mirrored_if_its_transpose_is_absent(read_file):
    content = "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 2\n1 2 4\n3 1 5\n"
    assert list_triples(read_file(content)) == [(1, 2, 4), (1, 3, -5), (2, 1, -4), (3, 1, 5)]


@pytest.mark.parametrize("body", ["1 2 3\n", "1 2 3\n2 1 4\n2 2 5\n", "1 2 3\n3 1 4\n", "1 2 3\n0 1 4\n"])
def test_entries_must_match_the_header(body, tmp_path):
    header = "%%MatrixMarket matrix coordinate real general\n% note\n2 2 2\n"
    (tmp_path / "valid.mtx").write_text(header + "1 2 3\n2 1 4.5\n")
    assert list_triples(lasgd.read_ratings(tmp_path / "valid.mtx")) == [(1, 2, 3), (2, 1, 4.5)]
    (tmp_path / "invalid.mtx").write_text(header + body)
    with pytest.raises(ValueError, match="cannot be read as Matrix Market"):
        lasgd.read_ratings(tmp_path / "invalid.mtx")


@pytest.mark.parametrize("field_type", ["real", "integer", "pattern"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_a_file_that_scipy_writes_is_read_as_scipy_reads_it(read_file, field_type, symmetry):
    matrix = scipy.sparse.random_array((30, 30), density=0.2, rng=0) * 1000
    matrix = {"general": matrix, "symmetric": matrix + matrix.T, "skew-symmetric": matrix - matrix.T}[symmetry]
    stream = io.BytesIO()
    scipy.io.mmwrite(stream, matrix, field=field_type, symmetry=symmetry)
    expected = scipy.io.mmread(io.BytesIO(stream.getvalue()), spmatrix=False)
    values = None if field_type == "pattern" else expected.data
    assert list_triples(read_file(stream.getvalue())) == list_triples(
        Ratings(expected.row + 1, expected.col + 1, values)
    )


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff%%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 4\n3 3 5",
        "%%MatrixMarket MATRIX Coordinate Real General\n%\n\n % é\n 3  3\t2 \n\n 2\t1   4e0 \n\n003 3 5\n\n",
        "%%MatrixMarket matrix coordinate integer general\n5000000000 3 2\n2 1 4.0\n3 3 5.0\n",
        "%%matrixmarket matrix coordinate real general\n% 1D2\n3 3 2\n2 1 0.04D2\n3 3 50.d-01\n",
        "\n %MatrixMarket matrix coordinate real general\n3 3 2\n2 1 4\n3 3 0.5D+01\n",
        "%%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 4e0\n 3  3\t5 \n",
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_case_padding_and_fortran_exponents_do_not_change_the_ratings(read_file, content, line_ending):
    assert list_triples(read_file(content.replace("\n", line_ending))) == [(2, 1, 4), (3, 3, 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("coordinate real\n", "the banner must"),
        ("array real general\n1 1\n1\n", "got 'matrix array real'"),
        ("coordinate complex general\n1 1 1\n1 1 1 1\n", "got 'matrix coordinate complex'"),
        ("coordinate real upper\n1 1 1\n1 1 1\n", "the symmetry must"),
        ("coordinate real general\n3 3\n", "the size line must"),
        ("coordinate real general\n3 3 0\n", "no ratings"),
        ("coordinate real general\n3 3 2\n1 1 4\n", "declares 2 entries, got 1"),
        ("coordinate real general\n3 3 2\n1 1 4\n1 4 4\n", "entry 2: the column must be between 1 and 3, got 4"),
        ("coordinate real general\n3 3 2\n1 1 4\n1.5 2 4\n", "entry 2: '1.5' is not an integer"),
        ("coordinate real general\n3 3 1\n1 1 1.5D\n", "entry 1: '1.5D' is not a number"),
        ("coordinate real general\n3 3 1\n2 1 4 99\n", "entries of 3 fields, but entry 1 has 4"),
        ("coordinate pattern general\n3 3 1\n2 1 4\n", "entries of 2 fields, but entry 1 has 3"),
        ("coordinate real general\n3 3 2\n2 1 4\n2 2 4 99\n", "line 4 has 4 fields"),
        ("coordinate real symmetric\n3 2 1\n3 1 4\n", "must be square, got 3 by 2"),
        ("coordinate real skew-symmetric\n3 3 2\n2 1 4\n2 2 4\n", "entry 2: the diagonal"),
        ("coordinate real symmetric\n3 3 3\n2 1 4\n1 3 4\n1 2 4\n", "entry 3: .* its transpose"),
        ("coordinate real general\n3 3 1\n1 1 inf\n", "entry 1: the rating is NaN, infinite"),
        ("coordinate real general\n%\n3 3 2\n1 1 4\n1 2\n", "line 5 has 2 fields"),
    ],
)
def test_an_invalid_file_raises_an_error_with_the_reason(read_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_file("%%MatrixMarket matrix " + content)
