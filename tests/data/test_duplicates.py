from itertools import permutations

import pandas as pd
import pytest
from support import get_parameter_bytes, list_triples

from lasgd import Ratings
from lasgd.runtime.messages import Option, OptionWarning


@pytest.mark.parametrize(
    ("policy", "times", "expected"),
    [
        ("last", None, 3),
        ("first", None, 2),
        ("last", [5, 9, 0, 1], 7),
        ("first", [5, 9, 0, 1], 3),
        ("sum", None, 12),
        ("mean", None, 4),
        ("max", None, 7),
    ],
)
def test_duplicates_are_merged_by_the_policy(policy, times, expected):
    ratings = Ratings([1, 1, 2, 1], [8, 8, 8, 8], [2, 7, 1, 3], times=times, duplicates=policy)
    assert list_triples(ratings) == [(1, 8, expected), (2, 8, 1)]


def test_duplicates_are_never_merged_silently():
    with pytest.warns(UserWarning, match="2 entries duplicate.*latest"):
        assert list_triples(Ratings([1, 1, 1], [8, 8, 8], [2, 7, 3])) == [(1, 8, 3)]
    with pytest.warns(UserWarning, match="counts its events"):
        assert list_triples(Ratings([1, 1, 1], [8, 8, 8])) == [(1, 8, 3)]
    with pytest.raises(ValueError, match="user b has item 8 more than once"):
        Ratings(["a", "b", "b"], [8, 8, 8], duplicates="error")


def test_the_warning_names_the_option_and_points_at_the_caller():
    with pytest.warns(OptionWarning) as warnings:
        Ratings([1, 1], [8, 8], [2, 7])
    assert Option("duplicates") in warnings[0].message.parts
    assert warnings[0].filename == __file__


def test_a_constant_value_column_counts_its_duplicates_but_is_folded_in_as_ratings(model):
    items = model.item_ids[:12]
    with pytest.warns(UserWarning, match="counts its events"):
        ratings = Ratings.from_frame(pd.DataFrame({"user": -1, "item": [items[0], *items], "rating": 5}))
    assert (ratings.has_values, ratings.values[:2].tolist()) == (False, [10, 5])
    expected = model.with_users(Ratings([-1] * 12, items, [5] * 12))
    assert get_parameter_bytes(model.with_users(ratings)) == get_parameter_bytes(expected)


@pytest.mark.parametrize("terms", [(1e20, 1, -1e20), (1e6, 1e-20, -1e6), (7, 1, -3)])
def test_a_sum_does_not_depend_on_the_input_order(terms):
    assert len({Ratings([1] * 3, [8] * 3, order, duplicates="sum").values[0] for order in permutations(terms)}) == 1
