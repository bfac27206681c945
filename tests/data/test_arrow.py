import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lasgd.data.arrow import to_arrow_text, to_numpy


@given(st.lists(st.text()))
def test_strings_convert_to_the_same_array_as_pyarrow_creates(strings):
    actual = to_arrow_text(strings)
    assert actual.equals(pa.array(strings, pa.large_string()))
    assert to_numpy(actual).tolist() == strings


def test_a_lone_surrogate_is_rejected():
    with pytest.raises(UnicodeEncodeError):
        to_arrow_text(["\ud800"])


@pytest.mark.parametrize(
    "data_type",
    [
        pa.int8(),
        pa.uint64(),
        pa.float32(),
        pa.bool_(),
        pa.date32(),
        pa.timestamp("ms"),
        pa.timestamp("ns", "Asia/Tokyo"),
        pa.large_string(),
    ],
    ids=str,
)
@pytest.mark.parametrize("chunks", [[], [[]], [[9, 0, 1]], [[9, 0], [], [5]], [[9, None]]], ids=str)
def test_to_numpy_agrees_with_pyarrow(data_type, chunks):
    integer_type = pa.int32() if data_type == pa.date32() else pa.int64()
    column = pa.chunked_array(chunks, integer_type).cast(data_type)[1:]
    actual, expected = to_numpy(column), column.to_numpy()
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)
