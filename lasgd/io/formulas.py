"""Escapes text ids that a spreadsheet would evaluate as formulas when it opens a CSV file."""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

# An id that already has apostrophes before a formula character is escaped too, so that escaping is reversible.
_FORMULA_PATTERN = r"'*[=+\-@\t\r]"
# Besides what CSV requires, the reader could take these for a separator, padding, a comment or a byte order mark.
_NEEDS_QUOTES_PATTERN = r'[,"\r\n\t;|]|::|^[\s#\x{feff}]|\s$'


def escape_for_csv(ids: pa.ChunkedArray, exact: bool) -> tuple[pa.ChunkedArray, int, bool]:
    """Prefixes each formula-like id with an apostrophe, unless `exact` is true.

    Returns the ids, the number that were escaped, and whether any id requires CSV quotes.
    """
    # Alphanumeric ids need neither, and testing for them is much faster than matching the patterns.
    if pc.all(pc.utf8_is_alnum(ids), min_count=0).as_py():
        return ids, 0, False
    needs_quotes = pc.any(pc.match_substring_regex(ids, _NEEDS_QUOTES_PATTERN)).as_py()
    if exact:
        return ids, 0, needs_quotes
    is_negative_integer = pc.match_substring_regex(ids, r"^-\d+$")
    is_formula = pc.and_not(pc.match_substring_regex(ids, "^" + _FORMULA_PATTERN), is_negative_integer)
    escaped_ids = pc.if_else(is_formula, pc.utf8_replace_slice(ids, 0, 0, "'"), ids)
    return escaped_ids, pc.sum(is_formula).as_py(), needs_quotes


def unescape_formulas(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Removes the apostrophe that `escape_for_csv` adds."""
    return pc.replace_substring_regex(ids, f"^'({_FORMULA_PATTERN})", r"\1")
