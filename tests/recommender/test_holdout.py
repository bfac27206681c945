import numpy as np
import pytest
from neighbors.neighbor_references import to_dense
from recommender.planted_events import create_events, generate_timed_events

from lasgd.models.lists.strengths import ValueScale
from lasgd.recommender.holdout import create_holdout


@pytest.mark.parametrize("is_by_time", [False, True])
def test_a_holdout_divides_the_pairs_and_labels_only_the_held_out_ones(is_by_time):
    events = create_events(*generate_timed_events())
    holdout = create_holdout(events, ValueScale.from_ratings(events, "auto"), is_by_time, 0)
    is_train, is_test = to_dense(holdout.train._pattern, 1) > 0, to_dense(holdout.test, 1) > 0
    assert np.array_equal(is_train | is_test, to_dense(events._pattern, 1))
    # Only a split by time has a repeated pair in both parts.
    assert (is_train & is_test).any() == is_by_time
    assert holdout.is_by_time == is_by_time
    assert is_train[holdout.users].any(axis=1).all()
    labels = holdout.compute_labels(np.tile(np.arange(events.shape[1], dtype=np.int32), (len(holdout.users), 1)))
    assert labels.any(axis=1).all()
    assert np.array_equal(labels > 0, is_test[holdout.users])


@pytest.mark.parametrize("early_count", [1, 8990])
def test_times_that_are_nearly_all_equal_are_split_at_random(early_count):
    users, items, times = generate_timed_events()
    events = create_events(users, items, (times >= early_count).astype(int))
    holdout = create_holdout(events, ValueScale.from_ratings(events, "auto"), True, 0)
    assert not holdout.is_by_time
    assert len(holdout.train) > len(holdout.relevances) > 0.05 * len(events)
