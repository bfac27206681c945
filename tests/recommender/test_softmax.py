import numpy as np
import scipy.optimize
import scipy.special

from lasgd.recommender.softmax import fit_softmax


def test_the_fit_finds_the_posterior_mode_over_the_valid_candidates():
    random = np.random.default_rng(0)
    features, is_valid = (
        random.standard_normal((3, 500, 12), np.float32),
        np.arange(12) < random.integers(4, 13, (500, 1)),
    )
    offsets, prior = np.where(is_valid, np.float32(0), np.float32(-np.inf)), np.float32([0.5, 0.5, 0.5])
    choices = (np.tensordot([1.5, -1, 0], features, 1) + offsets + random.gumbel(size=offsets.shape)).argmax(axis=1)
    labels = (np.eye(12)[choices] * random.uniform(0.2, 1, (500, 1))).astype(np.float32)

    def compute_loss(weights):
        logarithms = scipy.special.log_softmax(np.tensordot(weights, features, 1) + offsets, axis=1)
        return -(labels[is_valid] * logarithms[is_valid]).sum() + 30 / 2 * np.square(weights - prior).sum()

    def compute_scores(weights):
        return np.tensordot(weights, features, 1), features.copy

    actual = fit_softmax(compute_scores, labels, offsets, np.zeros(3, np.float32), prior, 30 * np.eye(3))
    np.testing.assert_allclose(actual, scipy.optimize.minimize(compute_loss, np.zeros(3)).x, atol=0.03)
