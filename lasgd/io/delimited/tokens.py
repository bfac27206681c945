"""Recognizes the fields that denote a value."""

import re

# The words for 1 and 0. Only the first pair may occur beside numbers.
BOOLEAN_PAIRS = (("true", "false"), ("yes", "no"), ("t", "f"))

_VALUE_PATTERN = re.compile(
    r"[+-]?[.,]?\d++(?:(?:[-+.,:/ ]++|[et][+-]?)\d++)*+\.? ?(?:z|utc|[ap]m)?|[+-]?inf(?:inity)?|true|false",
    re.IGNORECASE,
)


def is_value(field: str) -> bool:
    """Returns whether `field` is a number, a numeric date or time, true or false."""
    return bool(_VALUE_PATTERN.fullmatch(field))
