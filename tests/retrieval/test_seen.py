import numpy as np

from lasgd.retrieval.seen import SeenItems

# User 0 has items 0 and 3, stored through the index map. User 1 has none, and user 2 has the appended 1 and 2.
SEEN = SeenItems(
    base=np.array([0, 2, 1], np.int32),
    appended=np.array([1, 2], np.int32),
    offsets=np.array([0, 2, 3]),
    counts=np.array([2, 0, 2], np.int32),
    base_index_map=np.array([0, 1, 3], np.int32),
)


def test_contains_finds_the_mapped_and_the_appended_items():
    users, items = np.array([2, -1, 0, 1], np.int32).repeat(4), np.tile(np.arange(4, dtype=np.int32), 4)
    is_seen = SEEN.contains(users, items)
    assert np.column_stack([users, items])[is_seen].tolist() == [[2, 1], [2, 2], [0, 0], [0, 3]]


def test_contains_accepts_no_pairs_and_users_without_items():
    assert SEEN.contains(np.array([1, 1], np.int32), np.array([0, 1], np.int32)).tolist() == [False, False]
    assert SEEN.contains(np.zeros(0, np.int32), np.zeros(0, np.int32)).tolist() == []


def test_concatenation_omits_the_lists_that_were_replaced():
    assert SEEN.concatenate_items().tolist() == [0, 3, 1, 2]
