import pytest
import scipy.sparse

import lasgd

pytestmark = pytest.mark.parametrize("trainer_type", [lasgd.SGD, lasgd.ALS, lasgd.ImplicitALS])


@pytest.mark.parametrize(
    ("option", "value"), [*[("factors", value) for value in (0, -1, 2.5, "8", True, 10**6)], ("regularization", -1)]
)
def test_an_invalid_option_is_named(trainer_type, option, value):
    with pytest.raises((ValueError, TypeError), match=f"{option} must be"):
        trainer_type(**{option: value})


def test_values_that_would_overflow_float32_are_rejected(trainer_type):
    with pytest.raises(ValueError, match="rescale"):
        trainer_type().fit(lasgd.Ratings([1, 2], [2, 2], [3e38, 1]))


def test_factors_that_exceed_the_memory_are_rejected(trainer_type, monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 4096)
    with pytest.raises(ValueError, match="use fewer factors"):
        trainer_type().fit(
            lasgd.Ratings.from_sparse(scipy.sparse.diags_array([1.0, 2.0], offsets=[0, 1], shape=(100_000, 100_000)))
        )
