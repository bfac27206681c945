"""Divergence, restarts and the cooldown after an early stop."""

import numpy as np
import pytest
from support import generate_positive_triples, get_parameter_bytes

import lasgd
from lasgd.sgd.run import SGDRun


@pytest.fixture(scope="module")
def noiseless_ratings():
    """Mostly zeros, so the standardized nonzero ratings are large enough to diverge at a learning rate of 0.4."""
    random = np.random.default_rng(0)
    factors = (random.random((300, 2)) < 0.2 / 2**0.5) * random.choice([-1, 1], (300, 2))
    return lasgd.Ratings(*np.indices((300, 300)).reshape(2, -1), (factors @ factors.T).ravel()).split(0.3)[1]


def test_the_defaults_restart_at_a_lower_learning_rate_after_diverging(noiseless_ratings):
    with pytest.raises(lasgd.DivergenceError):
        lasgd.SGD(epochs=10, learning_rate=0.4).fit(noiseless_ratings)
    model = lasgd.SGD(epochs=10).fit(noiseless_ratings)
    assert get_parameter_bytes(model) == get_parameter_bytes(
        lasgd.SGD(epochs=10, learning_rate=0.2).fit(noiseless_ratings)
    )
    assert model.evaluate(noiseless_ratings).rmse < 0.3 * noiseless_ratings.values.std()


def test_a_restart_discards_the_checkpoint_and_a_resumed_fit_keeps_the_lower_rate(ratings, tmp_path, monkeypatch):
    run_epoch, numbers = SGDRun.run_epoch, []

    def diverge_once_in_epoch_3(run, epoch_index):
        numbers.append(epoch_index + 1)
        if numbers == [1, 2, 3]:
            raise run.create_divergence_error()
        return run_epoch(run, epoch_index)

    expected = lasgd.SGD(epochs=6, learning_rate=0.2).fit(ratings)
    monkeypatch.setattr(SGDRun, "run_epoch", diverge_once_in_epoch_3)
    trainer, path = lasgd.SGD(epochs=6), tmp_path / "checkpoint"
    trainer.fit(ratings, checkpoint=path, callback=lambda epoch: epoch.number == 4)
    resumed = trainer.fit(ratings, checkpoint=path)
    assert numbers == [1, 2, 3, 1, 2, 3, 4, 5, 6]
    assert (get_parameter_bytes(resumed), len(resumed.history)) == (get_parameter_bytes(expected), 6)


@pytest.mark.parametrize("create_trainer", [lasgd.SGD, lasgd.SGD.textbook])
@pytest.mark.parametrize("learning_rate", [5, 1e6, 1e300])
@pytest.mark.parametrize("epochs", [1, 20])
def test_divergence_at_a_given_learning_rate_names_the_option(ratings, create_trainer, learning_rate, epochs):
    with pytest.raises(ValueError, match=r"diverged.*learning_rate below"):
        create_trainer(learning_rate=learning_rate, epochs=epochs).fit(ratings)


def test_divergence_in_the_last_update_is_detected():
    with pytest.raises(lasgd.DivergenceError, match="last epoch"):
        lasgd.SGD.textbook(learning_rate=1e30, epochs=1).fit(lasgd.Ratings([1], [1], [100]))


def test_a_cooldown_epoch_improves_on_the_best_epoch_of_an_early_stop():
    train, test = lasgd.Ratings(*generate_positive_triples(noise=1.5)).split()
    history = lasgd.SGD(epochs=100, learning_rate=0.3, patience=2).fit(train, validation=test).history
    assert len(history) - 3 < history.kept <= len(history) < 100
