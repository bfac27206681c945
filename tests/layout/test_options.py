"""Validating the options of a layout."""

import numpy as np
import pytest

import lasgd


@pytest.mark.parametrize(
    ("option", "value"),
    [("grid", 4), ("grid", (0, 2)), ("grid", (2, 10**6)), ("partition", "x"), ("order", "x"), ("contiguous", 1)],
)
def test_an_invalid_option_is_named_in_the_error(option, value):
    with pytest.raises((ValueError, TypeError), match=f"{option} must be"):
        lasgd.Layout(**{option: value})


def test_options_are_converted_to_builtin_types():
    layout = lasgd.Layout(grid=[np.int64(2), 3], cache_bytes=np.int32(64))
    assert layout == lasgd.Layout(grid=(2, 3), cache_bytes=64)
    assert repr(layout) == "Layout(grid=(2, 3), cache_bytes=64)"
