import pyarrow as pa
import pytest

from lasgd.data.text import has_matching_entry

LONG_NAME = "u" * 70


@pytest.mark.parametrize("entry", ["user", "users", "use", "uses", "", "#", "#1", "1#", "é", LONG_NAME, "u" * 71])
@pytest.mark.parametrize("names", [set(), {"user", "é", LONG_NAME}, {""}])
def test_an_entry_matches_a_name_exactly_or_a_prefix(entry, names):
    first_chunk = pa.array(["user", "a"], pa.large_string())[1:]
    text = pa.chunked_array([first_chunk, [], ["b", entry]], pa.large_string())
    assert has_matching_entry(text, names, ["#"]) == (entry in names or entry.startswith("#"))
