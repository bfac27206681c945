"""Learns the priors from the ratings by variational Bayes; docs/als.md gives the formulas."""

import math
from dataclasses import replace
from typing import override

import numpy as np

from lasgd.als.priors import Priors
from lasgd.als.sweeps import Sweeps
from lasgd.data.axes import AXES, ITEM_AXIS, USER_AXIS
from lasgd.models.factors.scorer import FactorScorer
from lasgd.runtime.arrays import Array, Float64Array
from lasgd.runtime.blas import limit_blas_threads
from lasgd.solve.objective import DegreeTrend, Objective
from lasgd.training.standardization import Standardization

# The prior variance of the inner product of two rows. The minimum keeps a factor from shrinking to zero before it
# has found its direction.
_INITIAL_PRODUCT_VARIANCE, _MIN_PRODUCT_VARIANCE = 0.6, 0.02
# The fraction of the variance not explained by biases that is initially attributed to noise.
_INITIAL_NOISE_FRACTION = 0.5
# The range of the known signal fraction in which it bounds the noise. With less noise, the first sweeps stall.
_MIN_SIGNAL_FRACTION, _MAX_SIGNAL_FRACTION = 0.3, 0.9
_MIN_NOISE_VARIANCE, _MIN_BIAS_VARIANCE = 1e-6, 1e-4
# A ridge penalty, which prevents a few ids from producing a steep trend.
_SLOPE_PENALTY = 10.0
# The cap on the product of both sides' posterior variances, as a fraction of the noise variance.
_MAX_JOINT_VARIANCE_FRACTION = 0.02


def compute_initial_variance(factor_count: int) -> float:
    return math.sqrt(_INITIAL_PRODUCT_VARIANCE / factor_count)


class VariationalPriors(Priors):
    """Each factor has a normal prior whose mean is linear in the log degree, and a posterior variance per degree.

    The first dimension of each array, except the noise variance, is the axis.
    """

    def __init__(self, sweeps: Sweeps, standardization: Standardization, signal_fraction: float) -> None:
        factor_count = sweeps.factor_count
        self.sweeps, self._has_start, self._has_learned_start = sweeps, False, False
        # The variance that clipping removed from the targets is noise too. The user factors are still zero here.
        self._clipped_variance = 0.0
        if standardization.has_outliers:
            self._clipped_variance = max(1 - sweeps.compute_mean_squared_error(), 0.0)
        # Without this bound, a sparse or small set converges to a solution that attributes its structure to noise.
        signal_variance = min(signal_fraction, _MAX_SIGNAL_FRACTION) * standardization.noise_variance
        self._max_noise_variance = math.inf
        if signal_fraction > _MIN_SIGNAL_FRACTION:
            self._max_noise_variance = standardization.noise_variance - signal_variance
        initial_noise_variance = _INITIAL_NOISE_FRACTION * standardization.noise_variance
        self._noise_variance = np.array([min(initial_noise_variance, self._max_noise_variance)])
        self._prior_variances = np.full((2, factor_count), compute_initial_variance(factor_count))
        self._min_prior_variances = np.full(factor_count, math.sqrt(_MIN_PRODUCT_VARIANCE / factor_count))
        self._bias_variances = np.array(standardization.bias_variances)
        self._slopes = np.zeros((2, factor_count))
        # Averaged over the ratings.
        self._posterior_variances = np.zeros((2, factor_count))
        # The second moments of the factors about their prior means, including the posterior variances.
        self._covariances = np.zeros((2, factor_count, factor_count))

        self._trends, self._moment_weights = [], []
        for order in sweeps.orders:
            degrees, sizes = order.level_degrees, order.level_sizes
            reference_degree = math.exp(np.average(np.log(degrees), weights=degrees * sizes))
            self._trends.append(trend := DegreeTrend((), reference_degree, int(degrees[-1]), int(degrees[0])))
            level_weights = trend.compute_log_degrees(degrees), degrees
            self._moment_weights.append([weights.astype(np.float32).repeat(sizes) for weights in level_weights])

    @override
    def get_arrays(self) -> dict[str, Array]:
        return {
            "noise_variance": self._noise_variance,
            "prior_variances": self._prior_variances,
            "bias_variances": self._bias_variances,
            "slopes": self._slopes,
            "posterior_variances": self._posterior_variances,
            "covariances": self._covariances,
        }

    @override
    def resume_from(self, start: FactorScorer) -> None:
        noise, factor_count = self._noise_variance, start.factor_count
        self._has_start = True
        noise[0] = max(self.sweeps.compute_mean_squared_error(), _MIN_NOISE_VARIANCE)
        # The factors of standardized ratings need no prior variance above 1.
        min_variance = math.sqrt(_MIN_PRODUCT_VARIANCE / factor_count)
        for axis, embedding in enumerate(start.embeddings):
            objective = embedding.objective
            self._prior_variances[axis] = noise / np.clip(objective.penalty_per_row, noise, noise / min_variance)
            self._posterior_variances[1 - axis] = np.minimum(objective.penalty_per_rating, self._prior_variances[axis])
            self._slopes[axis] = 0 if objective.prior_trend is None else objective.prior_trend.slopes
        if start.users.objective.prior_trend is not None:
            self._has_learned_start = True
            # Without this bound, repeated warm starts would shrink the weak factors until test accuracy suffers.
            self._min_prior_variances = np.sqrt(self._prior_variances.prod(axis=0))

    @override
    def get_objective(self, axis: int) -> Objective:
        return Objective(
            penalty_per_rating=tuple(self._posterior_variances[1 - axis].tolist()),
            penalty_per_row=tuple((self._noise_variance / self._prior_variances[axis]).tolist()),
            bias_penalty=float(self._noise_variance[0] / self._bias_variances[axis]),
            prior_trend=replace(self._trends[axis], slopes=tuple(self._slopes[axis].tolist())),
        )

    @override
    def run_epoch(self, epoch_index: int) -> float:
        if epoch_index and self._has_start:
            self._update_prior_variances()
        elif epoch_index:
            self._diagonalize_covariances()
        # `prediction_variance` is what the posterior variances add to the mean squared error.
        mean_squares, prediction_variance = {ITEM_AXIS: self._compute_moments(ITEM_AXIS)[1]}, 0.0
        for axis in AXES:
            loss = self.sweeps.solve_side(axis, self.get_objective(axis))
            mean_squares[axis] = self._update_factor_priors(axis, mean_squares[1 - axis])
            prediction_variance += self._update_bias_prior(axis)
        user_variances, item_variances = self._posterior_variances
        prediction_variance += (
            user_variances * mean_squares[ITEM_AXIS] + item_variances * mean_squares[USER_AXIS]
        ).sum()
        if self._has_learned_start:
            # In a first fit, or without the cap, this term inflates the noise of a sparse set and costs accuracy.
            joint_variance = self._posterior_variances.prod(axis=0).sum()
            prediction_variance += min(joint_variance, _MAX_JOINT_VARIANCE_FRACTION * self._noise_variance[0])
        noise_variance = loss / self.sweeps.entry_count + prediction_variance + self._clipped_variance
        self._noise_variance[0] = max(min(noise_variance, self._max_noise_variance), _MIN_NOISE_VARIANCE)
        return loss

    def _compute_moments(self, axis: int) -> tuple[Float64Array, Float64Array]:
        """For each factor, its inner product with the log degrees, and its mean square over the ratings."""
        trend_products, square_sums = self.sweeps.matrices[axis].sum_moments(*self._moment_weights[axis])
        return trend_products, square_sums / self.sweeps.entry_count

    def _update_factor_priors(self, axis: int, fixed_mean_squares: Float64Array) -> Float64Array:
        """Call after solving `axis`. Returns the mean squares of its factors over the ratings."""
        order, noise = self.sweeps.orders[axis], self._noise_variance
        degrees, sizes = order.level_degrees, order.level_sizes
        evidence = np.outer(degrees, fixed_mean_squares + self._posterior_variances[1 - axis])
        level_variances = noise / (evidence + noise / self._prior_variances[axis])
        self._posterior_variances[axis] = np.average(level_variances, axis=0, weights=degrees * sizes)

        trend_products, mean_squares = self._compute_moments(axis)
        leverage = float((sizes * self._trends[axis].compute_log_degrees(degrees) ** 2).sum())
        slopes = self._slopes[axis] = trend_products / (leverage + _SLOPE_PENALTY)
        cross_terms, gram = np.outer(slopes, trend_products), self.sweeps.matrices[axis].compute_gram()
        centered_gram = gram - cross_terms - cross_terms.T + leverage * np.outer(slopes, slopes)
        mean_variances = np.average(level_variances, axis=0, weights=sizes)
        self._covariances[axis] = centered_gram / order.nonempty_row_count + np.diag(mean_variances)
        return mean_squares

    def _update_bias_prior(self, axis: int) -> float:
        """MacKay's update of the biases' variance. Returns their posterior variance, averaged over the ratings."""
        order, biases, noise = self.sweeps.orders[axis], self.sweeps.matrices[axis].biases, self._noise_variance
        assert biases is not None
        degrees, sizes = order.level_degrees, order.level_sizes
        level_variances = noise / (degrees + noise / self._bias_variances[axis])
        effective_count = (sizes * degrees * level_variances / noise).sum()
        square_sum = np.square(biases[: order.nonempty_row_count]).sum()
        self._bias_variances[axis] = max(square_sum / effective_count, _MIN_BIAS_VARIANCE)
        return float(np.average(level_variances, weights=degrees * sizes))

    def _update_prior_variances(self) -> None:
        """Takes each side's prior from the diagonal of its covariance, without a change of basis."""
        variances = np.diagonal(self._covariances, axis1=1, axis2=2)
        self._prior_variances[:] = variances * np.maximum(
            self._min_prior_variances / np.sqrt(variances.prod(axis=0)), 1
        )

    def _diagonalize_covariances(self) -> None:
        """Changes the basis so that both sides have the same diagonal covariance, which becomes the prior.

        No prediction changes. Useful factors separate from useless ones far sooner than by sweeps alone.
        """
        with limit_blas_threads():
            eigenvalues, eigenvectors = np.linalg.eigh(self._covariances[USER_AXIS])
            deviations = np.sqrt(eigenvalues.clip(1e-8 * eigenvalues[-1]))
            user_root = eigenvectors * deviations
            product_variances, rotation = np.linalg.eigh(user_root.T @ self._covariances[ITEM_AXIS] @ user_root)
            product_variances, rotation = product_variances[::-1].clip(1e-12), rotation[:, ::-1]
            scales = product_variances**0.25
            transforms = (eigenvectors / deviations) @ rotation * scales, user_root @ rotation / scales
            for axis, transform in enumerate(transforms):
                self._slopes[axis] = self._slopes[axis] @ transform
                self._posterior_variances[axis] = self._posterior_variances[axis] @ transform**2
        self.sweeps.change_basis(*transforms)
        self._prior_variances[:] = np.maximum(np.sqrt(product_variances), self._min_prior_variances)
