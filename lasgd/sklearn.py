"""A scikit-learn regressor over (user, item) columns."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import narwhals.stable.v2 as nw
import numpy as np
lazy import pyarrow as pa

from lasgd.data.columns import Column
from lasgd.data.duplicates import DuplicatePolicy
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings
from lasgd.registry import TRAINERS
from lasgd.runtime import options
from lasgd.runtime.arrays import Float32Array
from lasgd.runtime.extras import import_extra

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import validation
else:
    base, validation = (import_extra(module, "sklearn") for module in ("sklearn.base", "sklearn.utils.validation"))

__all__ = ["Regressor"]


class Regressor(base.RegressorMixin, base.BaseEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that predicts the rating of each (user, item) row.

    Parameters
    ----------
    method : {"sgd", "als"}, default "sgd"
        The trainer: `lasgd.SGD` or `lasgd.ALS`.
    factors, epochs : int or None, default None
        Options of both trainers. Here and below, None means the trainer's default.
    regularization : float or None, default None
        An option of both trainers.
    learning_rate : float or None, default None
        An option of `lasgd.SGD`.
    solver : {"cholesky", "cg"} or None, default None
        An option of `lasgd.ALS`.
    cg_steps : int or None, default None
        An option of `lasgd.ALS`.
    tolerance : float or None, default None
        An option of `lasgd.ALS`.
    seed : int, default 0
        The seed of the fit.
    threads : int or None, default None
        The number of threads. None uses every available core.
    duplicates : {"last", "first", "sum", "mean", "max", "error"} or None, default None
        The policy for a pair that occurs more than once, as for `lasgd.Ratings`.

    Attributes
    ----------
    model_ : lasgd.Model
        The trained model, after `fit`.
    n_features_in_ : int
        The number of columns of `X`, which is 2.
    feature_names_in_ : ndarray of str
        The column names, if `fit` received a data frame.
    """

    def __init__(
        self,
        method: str = "sgd",
        *,
        factors: int | None = None,
        epochs: int | None = None,
        regularization: float | None = None,
        learning_rate: float | None = None,
        solver: str | None = None,
        cg_steps: int | None = None,
        tolerance: float | None = None,
        seed: int = 0,
        threads: int | None = None,
        duplicates: DuplicatePolicy | None = None,
    ) -> None:
        self.method, self.factors, self.epochs, self.regularization = method, factors, epochs, regularization
        self.learning_rate, self.solver, self.cg_steps, self.tolerance = learning_rate, solver, cg_steps, tolerance
        self.seed, self.threads, self.duplicates = seed, threads, duplicates

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        # The tag refers to scikit-learn's reference data, whose features are measurements and not ids.
        tags.regressor_tags.poor_score = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        # The default test would accept `n_features_in_`, which a fit that failed has also set.
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Column) -> Self:
        """Train the model.

        Parameters
        ----------
        X : data frame or array-like of shape (rating_count, 2)
            The user ids and the item ids.
        y : array-like of shape (rating_count,)
            The ratings.

        Returns
        -------
        Regressor
            This estimator.

        Raises
        ------
        ValueError
            If `X` does not have two columns, `y` is missing, or a parameter is invalid or does not apply to `method`.
        TypeError
            If `X` is sparse, or an id is neither an integer nor text.
        """
        methods = [name for name, get_type in TRAINERS.items() if get_type()._feedback is Feedback.EXPLICIT]
        options.check_choice("method", self.method, methods)
        trainer_type = TRAINERS[self.method]()
        settings = {
            name: value
            for name, value in self.get_params().items()
            if value is not None and name not in ("method", "duplicates")
        }
        if unsupported := settings.keys() - {field.name for field in fields(trainer_type)}:
            raise ValueError(f"method={self.method!r} has no {', '.join(sorted(unsupported))}")
        users, items = self._extract_id_columns(X, reset=True)
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        values = y if getattr(y, "ndim", None) == 1 else validation.column_or_1d(y, warn=True)
        ratings = Ratings(users, items, values, duplicates=self.duplicates)
        self.model_ = trainer_type(**settings).fit(ratings, progress=False)
        return self

    def predict(self, X: Any) -> Float32Array:
        """Predict ratings, as `lasgd.Model.predict` does.

        Parameters
        ----------
        X : data frame or array-like of shape (pair_count, 2)
            The user ids and the item ids.

        Returns
        -------
        float32 ndarray of shape (pair_count,)
            The predicted ratings.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If the columns of `X` differ from those that `fit` received.
        """
        validation.check_is_fitted(self)
        return self.model_.predict(*self._extract_id_columns(X, reset=False))

    def _extract_id_columns(self, X: Any, reset: bool) -> list[Column]:
        """Keeps the columns apart, as one array of both would turn large ids into floats, or integers into text."""
        if isinstance(X, pa.RecordBatch):
            # narwhals accepts Arrow tables, but not record batches.
            X = pa.Table.from_batches([X])
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        if not is_frame:
            array = np.array(X, dtype=object) if isinstance(X, Sequence) else X
            X = validation.check_array(array, dtype=None, ensure_min_samples=int(reset), estimator=self, input_name="X")
        # This rejects a frame whose columns are not in the order that `fit` received.
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        if X.shape[1] != 2:
            raise ValueError(f"X must have two columns, the users and then the items, got n_features={X.shape[1]}")
        return [column.to_native() for column in frame.iter_columns()] if is_frame else list(X.T)
