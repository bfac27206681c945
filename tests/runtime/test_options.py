"""Validating options."""

from dataclasses import dataclass

import numpy as np
import pytest

from lasgd.runtime import options
from lasgd.runtime.messages import render_message


@pytest.mark.parametrize(
    ("check", "arguments", "error_type", "expected"),
    [
        (options.check_integer, (0, 1), ValueError, "at least 1, got 0"),
        (options.check_integer, (9, 1, 8), ValueError, "between 1 and 8, got 9"),
        (options.check_integer, (True, 0), TypeError, "an integer, got True"),
        (options.check_integer, (2.0, 0), TypeError, "an integer, got 2.0"),
        (options.check_integers, ((1,), 2, 1, 8), TypeError, "a tuple of 2 integers, got (1,)"),
        (options.check_integers, ((1, 9), 2, 1, 8), ValueError, "between 1 and 8, got 9"),
        (options.check_positive, (0,), ValueError, "a finite number above 0, got 0"),
        (options.check_positive, (np.nan,), ValueError, "a finite number above 0, got nan"),
        (options.check_positive, ("1",), TypeError, "a finite number above 0, got '1'"),
        (options.check_finite_number, (-np.inf,), ValueError, "a finite number, got -inf"),
        (options.check_choice, ("c", ["a", "b"]), ValueError, "one of 'a', 'b', got 'c'"),
        (options.check_choice, ([], {"a"}), ValueError, "one of 'a', got []"),
        (options.check_type, (1.5, bool), TypeError, "a bool, got a float"),
    ],
)
def test_an_error_names_the_option_its_valid_values_and_the_actual_value(check, arguments, error_type, expected):
    with pytest.raises(error_type) as error:
        check("size", *arguments)
    assert str(error.value) == f"size must be {expected}"
    assert render_message(error.value, lambda option: f"--{option.name}") == f"--size must be {expected}"


def test_valid_values_include_the_bounds_and_become_builtin_types():
    actual = (
        options.check_integer("size", np.int8(8), 1, 8),
        options.check_integers("size", [np.int64(1), 8], 2, 1, 8),
        options.check_positive("size", 0, or_zero=True),
        options.check_finite_number("size", np.float32(-0.5)),
    )
    assert repr(actual) == "(8, (1, 8), 0.0, -0.5)"


def test_format_options_shows_only_the_fields_that_differ_from_their_defaults():
    @dataclass(frozen=True)
    class Example:
        size: int = 1
        name: str = "a"

    example = Example()
    assert options.format_options(example) == "Example()"
    options.set_frozen_fields(example, {"name": "b"})
    assert options.format_options(example) == "Example(name='b')"
