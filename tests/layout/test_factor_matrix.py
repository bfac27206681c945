import numpy as np
import pytest

from lasgd.layout.factor_matrix import FactorMatrix

SLOTS = np.array([3, 0, 2], np.int32)
FACTORS, BIASES = np.arange(1, 7, dtype=np.float32).reshape(3, 2), np.array([1, -2, 3], np.float32)


def create_matrix(has_biases=True):
    """Three ids in four slots, with two factors padded to a stride of 16."""
    return FactorMatrix(SLOTS, 4, 2, 16, np.zeros(4, np.float32) if has_biases else None, bias_weight=0.5)


@pytest.fixture(params=[True, False], ids=["biases", "no biases"])
def matrix(request):
    matrix = create_matrix(request.param)
    matrix.set_rows(np.arange(3, dtype=np.int32), FACTORS, BIASES)
    return matrix


def test_a_row_is_stored_in_its_slot_with_zero_padding_and_a_weighted_bias():
    matrix = create_matrix()
    matrix.set_rows(np.array([2, 0], np.int32), FACTORS[:2], BIASES[:2])
    assert matrix.factors[:, :2].tolist() == [[0, 0], [0, 0], [1, 2], [3, 4]]
    assert not matrix.factors[:, 2:].any()
    assert matrix.biases.tolist() == [0, 0, 2, -4]
    assert matrix.compute_slot_biases().tolist() == [0, 0, 1, -2]


def test_the_state_is_a_copy_in_id_order_that_restores_the_matrix(matrix):
    state, restored = matrix.get_state(), create_matrix(matrix.biases is not None)
    assert np.array_equal(state["factors"], FACTORS)
    assert ("biases" in state) == (matrix.biases is not None)
    assert not np.shares_memory(state["factors"], matrix.factors)
    restored.set_state(state["factors"], state.get("biases"))
    assert np.array_equal(restored.factors, matrix.factors)
    assert np.array_equal(restored.compute_slot_biases(), matrix.compute_slot_biases())


def test_copied_and_released_rows_are_in_id_order_and_scale_the_predictions(matrix):
    copied, released = matrix.copy_rows(9), matrix.release_rows(9, threads=2)
    for factors, biases in (copied, released):
        assert np.array_equal(factors, 3 * FACTORS)
        assert np.array_equal(biases, np.zeros(3) if matrix.biases is None else 9 * BIASES)
    assert np.shares_memory(released[0], matrix.factors)


@pytest.mark.parametrize(("array_name", "value"), [("factors", np.nan), ("factors", 1e30), ("biases", 1e38)])
def test_rows_that_are_not_finite_or_would_overflow_are_not_released(array_name, value):
    matrix = create_matrix()
    getattr(matrix, array_name)[SLOTS[1]] = value
    assert matrix.release_rows(9, threads=1) is None
