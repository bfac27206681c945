"""Validates options, with errors that name the option, its valid values and the value that was passed."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

from lasgd.runtime.messages import Option, OptionError, OptionMessage, OptionTypeError

# The built-in type comes first, because testing an abstract class is several times slower.
_INTEGER_TYPES, _NUMBER_TYPES = (int, Integral), (float, Real)


def check_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, _INTEGER_TYPES):
        raise _create_error(OptionTypeError, name, "an integer", value)
    if int(value) < minimum or (maximum is not None and int(value) > maximum):
        expected = f"at least {minimum}" if maximum is None else f"between {minimum} and {maximum}"
        raise _create_error(OptionError, name, expected, value)
    return int(value)


def check_integers(name: str, value: object, count: int, minimum: int, maximum: int) -> tuple[int, ...]:
    if not isinstance(value, tuple | list) or len(value) != count:
        raise _create_error(OptionTypeError, name, f"a tuple of {count} integers", value)
    return tuple(check_integer(name, member, minimum, maximum) for member in value)


def check_positive(name: str, value: object, *, or_zero: bool = False) -> float:
    expected = f"a finite number {'of at least' if or_zero else 'above'} 0"
    if isinstance(value, bool) or not isinstance(value, _NUMBER_TYPES):
        raise _create_error(OptionTypeError, name, expected, value)
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        raise _create_error(OptionError, name, expected, value)
    return number


def check_finite_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, _NUMBER_TYPES) or not math.isfinite(value):
        raise _create_error(OptionError, name, "a finite number", value)
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise _create_error(OptionError, name, f"one of {', '.join(map(repr, choices))}", value)


def check_type(name: str, value: object, expected_type: type, hint: str = "") -> None:
    if not isinstance(value, expected_type):
        actual = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
        raise OptionTypeError(t"{Option(name, bare=True)} must be a {expected_type.__name__}, got a {actual}{hint}")


def set_frozen_fields(instance: object, values: Mapping[str, object]) -> None:
    """Stores validated options, converted to built-in types, in a frozen dataclass."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def format_options(instance: Any) -> str:
    """A repr of a dataclass with only the fields that differ from their defaults."""
    changed = [field.name for field in fields(instance) if getattr(instance, field.name) != field.default]
    return f"{type(instance).__name__}({', '.join(f'{name}={getattr(instance, name)!r}' for name in changed)})"


def _create_error(error_type: type[OptionMessage], name: str, expected: str, value: object) -> OptionMessage:
    return error_type(t"{Option(name, bare=True)} must be {expected}, got {value!r}")
