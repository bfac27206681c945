"""Fits the weights of a score by the Gauss-Newton method on the softmax loss over each user's candidates."""

from collections.abc import Callable

import numpy as np

from lasgd.runtime.arrays import Float32Array, Float64Array
from lasgd.runtime.blas import limit_blas_threads

# Maps weights to scores of shape (users, candidates), and to a function that gives their derivatives by each weight.
type ScoreFunction = Callable[[Float32Array], tuple[Float32Array, Callable[[], Float32Array]]]

_MAX_STEP_COUNT, _MAX_HALVING_COUNT = 6, 6
# A smaller gain in log-likelihood is within the noise of the sample.
_MIN_IMPROVEMENT = 0.5


def fit_softmax(
    compute_scores: ScoreFunction,
    labels: Float32Array,
    offsets: Float32Array,
    weights: Float32Array,
    prior: Float32Array,
    precision: Float64Array,
) -> Float32Array:
    """Starts from `weights`, with a normal prior of this mean and `precision` matrix.

    `offsets` add to the scores; minus infinity excludes a candidate.
    """
    label_sums = labels.sum(axis=1, keepdims=True)

    def evaluate_weights(weights: Float32Array) -> tuple[float, Float32Array, Callable[[], Float32Array]]:
        scores, compute_jacobian = compute_scores(weights)
        scores = scores - (scores + offsets).max(axis=1, keepdims=True)
        exponentials = np.exp(scores + offsets)
        sums = exponentials.sum(axis=1, keepdims=True)
        penalty = (weights - prior) @ precision @ (weights - prior) / 2
        loss = (labels * (np.log(sums) - scores)).sum(dtype=np.float64) + penalty
        return float(loss), np.divide(exponentials, sums, dtype=np.float32), compute_jacobian

    with limit_blas_threads(), np.errstate(all="ignore"):
        loss, probabilities, compute_jacobian = evaluate_weights(weights)
        for _ in range(_MAX_STEP_COUNT):
            jacobian = compute_jacobian()
            means = np.einsum("wuc,uc->wu", jacobian, probabilities) * np.sqrt(label_sums.T)
            jacobian, expected = jacobian.reshape(len(weights), -1), (probabilities * label_sums).ravel()
            gradient = jacobian @ (expected - labels.ravel()) + precision @ (weights - prior)
            jacobian *= np.sqrt(expected)
            hessian = jacobian @ jacobian.T - means @ means.T + precision
            step, old_loss = np.linalg.solve(hessian, gradient).astype(np.float32), loss
            for halving_count in range(_MAX_HALVING_COUNT):
                trial = weights - step / 2**halving_count
                if (result := evaluate_weights(trial))[0] < loss:
                    weights, (loss, probabilities, compute_jacobian) = trial, result
                    break
            if not old_loss - loss > _MIN_IMPROVEMENT:
                break
    return weights
