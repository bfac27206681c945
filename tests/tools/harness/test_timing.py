from functools import partial
from itertools import count

import pytest

from harness.timing import measure_interleaved, measure_marginal_epoch_seconds, sample_interleaved


@pytest.mark.parametrize(
    ("timeout", "expected_calls", "expected"), [(1e9, "ababab", {"a": 2, "b": 20}), (0, "ab", {"a": 9, "b": 10})]
)
def test_measurements_alternate_until_the_timeout_and_give_their_medians(timeout, expected_calls, expected):
    samples, calls = {"a": iter([9, 1, 2]), "b": iter([10, 20, 90])}, []

    def measure(name):
        calls.append(name)
        return next(samples[name])

    assert measure_interleaved({name: partial(measure, name) for name in samples}, 3, timeout) == expected
    assert "".join(calls) == expected_calls


def test_shuffled_repetitions_stay_paired_and_take_every_order():
    samples = sample_interleaved(dict.fromkeys("abc", count().__next__), 40, shuffle=True)
    for call_indices in samples.values():
        assert [index // 3 for index in call_indices] == list(range(40))
    assert len({(first % 3, second % 3) for first, second in zip(samples["a"], samples["b"], strict=True)}) == 6


def test_the_marginal_epoch_time_excludes_the_setup_and_the_warm_up():
    warm_up_costs = iter([30, 0, 0])
    assert measure_marginal_epoch_seconds(lambda epochs: 100 + 2.5 * epochs + next(warm_up_costs), 1, 4) == 2.5
