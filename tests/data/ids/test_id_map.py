import re

from hypothesis import given, settings
from hypothesis import strategies as st

import lasgd
from lasgd import Ratings

BOUNDARY_VALUES = [sign * 2**power + step for sign in (1, -1) for power in (31, 63, 64) for step in (-1, 0, 1)]
NUMBERS = st.integers(-20, 20) | st.sampled_from(BOUNDARY_VALUES) | st.integers(-(10**20), 10**20)
IDS = NUMBERS | NUMBERS.map(str) | st.text("0123456789-+ /:é", max_size=20) | st.text(max_size=4)
SHORT_IDS = st.one_of(st.integers(-5, 5), st.integers(-(2**65), 2**65), st.text("07a-é ", max_size=3))


def is_int64(text):
    return bool(re.fullmatch(r"0|-?[1-9][0-9]*", text)) and -(2**63) <= int(text) < 2**63


@settings(max_examples=500)
@given(st.lists(IDS, min_size=1, max_size=6), st.lists(IDS, max_size=3), st.integers(0, 200))
def test_ids_are_integers_only_if_all_are_canonical(ids, other_ids, extra_count):
    ids = [*ids, *range(1000, 1000 + extra_count)]
    texts = {str(entry) for entry in ids}
    id_map = lasgd.Ratings(ids, range(len(ids)))._user_map
    assert id_map.array.tolist() == sorted(map(int, texts) if all(map(is_int64, texts)) else texts)
    indices = {str(entry): index for index, entry in enumerate(id_map.array)}
    for query in (ids, other_ids):
        expected = [indices.get(str(entry), -1) for entry in query]
        assert id_map.find_indices(query, "user").tolist() == expected
        assert [id_map.find_index(entry, "user") for entry in query] == expected


@given(st.lists(SHORT_IDS, min_size=1, max_size=80), st.lists(SHORT_IDS, max_size=4))
def test_ids_are_found_by_their_text(known_ids, other_ids):
    id_map = Ratings(known_ids, known_ids, duplicates="sum")._user_map
    indices = {str(entry): index for index, entry in enumerate(id_map.array)}
    for query in (other_ids, known_ids, known_ids[:1], [str(known_ids[0])]):
        assert id_map.find_indices(query, "user").tolist() == [indices.get(str(entry), -1) for entry in query]
