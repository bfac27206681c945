import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import generate_triples, list_triples

import lasgd
from lasgd import Ratings

IDS = st.one_of(st.integers(-5, 5), st.integers(-(2**65), 2**65), st.text("07a-é ", max_size=3))


@given(st.lists(st.tuples(IDS, IDS, st.integers(-9, 9)), min_size=1))
def test_ratings_keep_the_last_value_of_each_pair_of_id_texts(triples):
    ratings = Ratings(*zip(*triples, strict=True), duplicates="last")
    actual = {(str(user), str(item)): value for user, item, value in list_triples(ratings)}
    assert actual == {(str(user), str(item)): value for user, item, value in triples}
    assert len(ratings) == len(actual)


def test_input_arrays_are_neither_modified_nor_retained():
    arrays = generate_triples()
    copies = [array.copy() for array in arrays]
    ratings = Ratings(*arrays)
    expected = list_triples(ratings)
    for array, copy in zip(arrays, copies, strict=True):
        assert np.array_equal(array, copy)
        array[:] = 0
    assert list_triples(ratings) == expected == list_triples(pickle.loads(pickle.dumps(ratings)))


@pytest.mark.parametrize("sparse_format", ["coo", "csr", "csc"])
def test_a_sparse_matrix_keeps_its_shape_and_its_stored_zeros(sparse_format):
    matrix = scipy.sparse.coo_array(([0.0, 4.0], ([2, 0], [1, 3])), shape=(5, 6)).asformat(sparse_format)
    ratings = Ratings.from_sparse(matrix)
    assert (ratings.shape, list_triples(ratings)) == ((5, 6), [(0, 3, 4), (2, 1, 0)])
    assert np.array_equal(ratings.to_sparse().toarray(), matrix.toarray())


def test_a_corrupt_or_oversized_sparse_matrix_is_rejected(monkeypatch):
    matrix = scipy.sparse.coo_array(([1.0], ([2], [1])), shape=(3, 3))
    matrix.row[0] = 10**6
    with pytest.raises(ValueError, match="exceeds"):
        Ratings.from_sparse(matrix)
    monkeypatch.setattr("os.sysconf", lambda name: 4096)
    with pytest.raises(ValueError, match="2,000,000,000 ids"):
        Ratings.from_sparse(scipy.sparse.coo_array(([1.0], ([2], [1])), shape=(2 * 10**9, 3)))


def test_a_synthetic_twin_has_the_scaled_shape_and_no_duplicates():
    ratings = Ratings(*lasgd.datasets.twin("lastfm", 0.01), duplicates="error")
    assert (len(ratings), ratings.shape[0]) == (175_595, 3593)
    with pytest.raises(ValueError, match="scale"):
        lasgd.datasets.twin("netflix", 1e-6)


def test_values_and_times_are_read_only_and_in_the_order_of_triples():
    ratings = Ratings([2, 1], [7, 7], [4, 5], times=[10, 20])
    assert (ratings.values.tolist(), ratings.times.tolist()) == ([5, 4], [20, 10])
    assert not ratings.values.flags.writeable
    assert not ratings.times.flags.writeable


def test_only_documented_attributes_are_public():
    public_names = {name for name in dir(Ratings([1], [1])) if not name.startswith("_")}
    attributes = {"shape", "user_ids", "item_ids", "values", "times", "has_values", "source_columns"}
    assert public_names == attributes | {"from_frame", "from_sparse", "triples", "to_sparse", "split"}
