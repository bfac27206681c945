import numpy as np
import pytest

from harness.ratios import Interval, Ratio, estimate_ratio


def test_the_interval_is_students_on_the_logarithms():
    # The logarithms 1, 2 and 3 have the standard error 1 / sqrt(3). The tabulated t for 2 degrees of freedom is 4.303.
    ratio = estimate_ratio(np.exp([1, 2, 3]) * [5, 7, 11], [5, 7, 11])
    assert np.log(ratio.estimate) == pytest.approx(2)
    assert np.log(ratio.interval) == pytest.approx([2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5], abs=1e-3)


@pytest.mark.parametrize("true_ratio", [1, 1.05])
def test_95_percent_of_intervals_cover_the_true_ratio_despite_load_that_affects_whole_repetitions(true_ratio):
    rng = np.random.default_rng(0)
    samples = rng.lognormal(0, 1, (2000, 1, 5)) * rng.lognormal(0, 0.01, (2000, 2, 5))
    lower, upper = np.transpose([estimate_ratio(true_ratio * first, second).interval for first, second in samples])
    assert np.mean((lower <= true_ratio) & (true_ratio <= upper)) == pytest.approx(0.95, abs=0.015)
    assert np.median(upper - lower) < 0.04


def test_constant_ratios_have_an_interval_of_zero_width():
    assert estimate_ratio([3, 5], [3, 5]) == (1, (1, 1))


def test_a_single_pair_supports_no_conclusion():
    ratio = estimate_ratio([6], [2])
    assert not ratio.is_above_one
    assert ratio.describe() == "undetermined (ratio 3.000; an interval needs at least 2 repetitions)"


def test_samples_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="shorter"):
        estimate_ratio([1, 2], [1])


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (1.1, 1.3, "faster (ratio 1.200, 95% interval 1.100 to 1.300)"),
        (0.7, 0.9, "slower (ratio 0.800, 95% interval 0.700 to 0.900)"),
        (0.9, 3.1, "no measurable difference (ratio 2.000, 95% interval 0.900 to 3.100)"),
        (1.0, 1.2, "no measurable difference (ratio 1.100, 95% interval 1.000 to 1.200)"),
        (0.8, 1.0, "no measurable difference (ratio 0.900, 95% interval 0.800 to 1.000)"),
    ],
)
def test_a_difference_is_stated_only_if_the_interval_excludes_1(lower, upper, expected):
    assert Ratio((lower + upper) / 2, Interval(lower, upper)).describe() == expected
