"""The solver's row-wise and column-wise copies of the entries against SciPy."""

import numpy as np

import lasgd
from lasgd.solve.order import DegreeOrder
from lasgd.solve.rows import SparseRows


def test_the_transpose_has_the_same_entries_in_descending_order_of_degree():
    ratings = lasgd.Ratings(*lasgd.datasets.twin("movielens_20m", 0.01))
    item_order = DegreeOrder(ratings._pattern.column_degrees)
    user_rows = SparseRows.from_pattern(ratings._pattern, ratings.values, item_order.slots, 3)
    item_rows = user_rows.transpose(item_order, 3)
    expected = ratings.to_sparse()[user_rows.order.slot_ids][:, item_order.slot_ids].T.tocsr()
    np.testing.assert_array_equal(item_rows.offsets, expected.indptr)
    np.testing.assert_array_equal(item_rows.columns[: len(ratings)], expected.indices)
    np.testing.assert_array_equal(item_rows.values[: len(ratings)], expected.data)
    assert (np.diff(item_rows.offsets, 2) <= 0).all()
