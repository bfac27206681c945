"""Decides whether the points in a file could be thousands separators, without parsing it."""

import re
from collections.abc import Sequence

from lasgd.data.tables.table import ColumnRequest
from lasgd.io.sources import Content, contains_bytes

# Matches a number whose point cannot separate thousands, such as 4.5, 0.125 or 1234.567.
DECIMAL_POINT_REGEX = r"^[+-]?(\d*\.(\d{1,2}|\d{4,})|(0|\d{4,})?\.\d{3})$"


def may_have_thousands_points(
    content: Content, separator: str, sample: Sequence[Sequence[str]], requests: Sequence[ColumnRequest]
) -> bool:
    """Returns whether the text of the number columns among `requests` must be checked for values like 1.200.

    Spreadsheets separate fields by semicolons in the locales in which a point separates thousands.
    """
    samples = [sample[position] for _, position, column_type in requests if column_type == "number"]
    if separator.strip() != ";" or not samples:
        return False
    if any(re.match(DECIMAL_POINT_REGEX, entry) for entries in samples for entry in entries if "." in entry):
        return False
    return contains_bytes(content, b".") and bool(re.search(rb"\.\d{3}(?!\d)", content))
