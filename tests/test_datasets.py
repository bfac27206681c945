"""The documented properties of the synthetic twins."""

import hashlib

import numpy as np
import pytest

from lasgd.datasets import SHAPES, twin


@pytest.mark.parametrize("name", SHAPES)
def test_a_twin_has_the_scaled_size_distinct_pairs_and_half_star_values(name):
    full_rating_count, (full_row_count, *_), (full_column_count, *_) = SHAPES[name]
    scale = 250_000 / full_rating_count
    column_scale = scale**0.5 if full_rating_count > 100 * full_column_count else scale
    rows, columns, values = twin(name, scale)
    assert (rows.dtype, columns.dtype, values.dtype) == (np.int32, np.int32, np.float32)
    assert len(rows) == len(columns) == len(values) == len(np.unique(rows.astype(np.int64) << 32 | columns)) == 250_000
    assert (rows.min(), rows.max() + 1) == (0, round(full_row_count * scale))
    assert (columns.min(), columns.max() + 1) == (0, round(full_column_count * column_scale))
    assert np.array_equal(np.unique(values), np.arange(1, 11) / 2)
    assert np.mean(np.diff(rows) < 0) == pytest.approx(0.5, abs=0.02)


def test_a_twin_has_approximately_the_degree_skew_of_the_real_set():
    rows, columns, _ = twin("amazon_clothing", 0.05)
    for ids, (*_, expected_cv) in zip((rows, columns), SHAPES["amazon_clothing"][1:], strict=True):
        degrees = np.bincount(ids)
        assert degrees.std() / degrees.mean() == pytest.approx(expected_cv, rel=0.05)


def test_the_seed_determines_the_twin():
    first, repeated, other = (np.stack(twin("lastfm", 0.002, seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_a_twin_is_bitwise_identical_to_that_of_release_0_1_0():
    """The documented benchmark figures depend on these exact arrays."""
    content = b"".join(array.tobytes() for array in twin("amazon_books", 0.005))
    assert hashlib.sha256(content).hexdigest()[:16] == "809833a222aa4c06"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("unknown",), "name must be one of 'amazon_item_dedup', "),
        (("netflix", 0), "scale must be a finite number above 0, got 0"),
        (("netflix", 1e-6), "scale=1e-06 is too small for netflix: it gives 0 rows and 18 columns for 100 ratings"),
        (("netflix", 0.01, -1), "seed must be at least 0, got -1"),
    ],
)
def test_an_invalid_argument_is_named_in_the_error(arguments, expected):
    with pytest.raises(ValueError, match=expected):
        twin(*arguments)
