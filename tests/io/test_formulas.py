import pyarrow as pa

from lasgd.io.formulas import escape_for_csv, unescape_formulas


def test_escaping_prefixes_only_formulas_and_is_reversible():
    ids = pa.chunked_array([["=1+1", "'@a", "-7", "'a", "b"]], pa.large_string())
    escaped_ids, escaped_count, needs_quotes = escape_for_csv(ids, exact=False)
    assert (escaped_ids.to_pylist(), escaped_count, needs_quotes) == (["'=1+1", "''@a", "-7", "'a", "b"], 2, False)
    assert unescape_formulas(escaped_ids).equals(ids)
