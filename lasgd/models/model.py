"""The public interface of a trained model, which translates between ids and indices."""

from typing import Any

import numpy as np

from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.data.columns import Column, is_scalar
from lasgd.data.feedback import Feedback
from lasgd.data.ratings import Ratings, check_ratings
from lasgd.evaluation.ranking import RankingEvaluation, RankingTest
from lasgd.evaluation.rating_errors import Evaluation
from lasgd.models.contents import ModelContents
from lasgd.models.factors.scorer import FactorScorer, get_factor_scorer
from lasgd.models.fold_in import fold_in
from lasgd.models.formats.libmf import read_libmf, write_libmf
from lasgd.models.formats.model_file import read_model, write_model
from lasgd.models.history import History
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.batch import QueryBatch, TopK
from lasgd.runtime import options
from lasgd.runtime.arrays import Array, Float32Array
from lasgd.runtime.files import FilePath
from lasgd.runtime.limits import check_memory
from lasgd.runtime.messages import warn_caller

# An index, a score, an id and two masks.
_BYTES_PER_RESULT = 18


class Model:
    """A trained model, as a trainer's `fit`, `load` and `load_libmf` return it.

    A prediction is ``mean + user_biases[u] + item_biases[i] + user_factors[u] @ item_factors[i]``, in the units of
    the ratings, where ``u`` and ``i`` are positions in `user_ids` and `item_ids`. An id without training ratings is
    unknown. A model is immutable, so threads can share one, and it can be pickled.

    Parameters
    ----------
    contents : ModelContents
        Internal. Obtain a model from a trainer or a file.

    Examples
    --------
    >>> model = lasgd.ALS().fit(lasgd.Ratings(["ann", "ann", "bob"], ["jam", "tea", "jam"], [5, 2, 4]))
    >>> model.recommend("bob")[0].tolist()
    ['tea']
    """

    def __init__(self, contents: ModelContents) -> None:
        self._contents = contents

    def __repr__(self) -> str:
        contents = self._contents
        sizes = "".join(f", {size} {name}" for name, size in contents.prediction_scorer.describe().items())
        shape = f"{len(contents.users):,} users x {len(contents.items):,} items"
        return f"<Model of {contents.feedback.value}: {shape}{sizes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._contents,)

    @property
    def is_implicit(self) -> bool:
        """bool : Whether it was trained on implicit feedback, so that its scores are preferences and not ratings."""
        return self._contents.feedback is Feedback.IMPLICIT

    @property
    def user_ids(self) -> Array:
        """ndarray of shape (user_count,) : The sorted user ids, as int64 or str. Read-only."""
        return self._contents.users.id_map.array

    @property
    def item_ids(self) -> Array:
        """ndarray of shape (item_count,) : The sorted item ids, as int64 or str. Read-only."""
        return self._contents.items.id_map.array

    @property
    def user_factors(self) -> Float32Array:
        """float32 ndarray of shape (user_count, factors) : One row for each of `user_ids`. Read-only."""
        return self._factor_scorer.users.factors

    @property
    def item_factors(self) -> Float32Array:
        """float32 ndarray of shape (item_count, factors) : One row for each of `item_ids`. Read-only."""
        return self._factor_scorer.items.factors

    @property
    def user_biases(self) -> Float32Array:
        """float32 ndarray of shape (user_count,) : Zeros for a model without biases. Read-only."""
        return self._factor_scorer.users.biases

    @property
    def item_biases(self) -> Float32Array:
        """float32 ndarray of shape (item_count,) : Zeros for a model without biases. Read-only."""
        return self._factor_scorer.items.biases

    @property
    def mean(self) -> float:
        """float : The constant term of every prediction; 0 for a model without biases."""
        return self._factor_scorer.calibration.mean

    @property
    def history(self) -> History:
        """History : One `Epoch` for each epoch of the fit."""
        return self._contents.history

    def predict(self, users: Column, items: Column) -> Float32Array:
        """Predict the rating of each (user, item) pair.

        Ratings are clipped to the range of the training values. A pair with an unknown id gets the mean training
        rating plus the bias that is known. A model of implicit feedback gives unclipped scores, and 0 for such a pair.

        Parameters
        ----------
        users, items : id or array-like of ids
            Two sequences of equal length. A single id is paired with every id on the other side.

        Returns
        -------
        float32 ndarray of shape (pair_count,)
            The predictions; a scalar if both arguments are single ids.

        Raises
        ------
        ValueError
            If the lengths differ, or an id is missing.
        TypeError
            If the ids are neither integers nor text.
        """
        rows, columns = self._contents.users.find_indices(users), self._contents.items.find_indices(items)
        if is_scalar(users):
            rows = rows.repeat(len(columns))
        elif is_scalar(items):
            columns = columns.repeat(len(rows))
        elif len(rows) != len(columns):
            raise ValueError(f"predict takes pairs, but there are {len(rows):,} users and {len(columns):,} items")
        predictions = self._contents.prediction_scorer.predict(rows, columns)
        return predictions[0] if is_scalar(users) and is_scalar(items) else predictions

    def recommend(
        self,
        users: Column,
        n: int = 10,
        *,
        allow: Column | None = None,
        exclude: Column | None = None,
        include_seen: bool = False,
    ) -> tuple[Array, Float32Array]:
        """Find each user's `n` items with the highest scores. The search is exact.

        An unknown user gets the most popular items from a model of implicit feedback, and otherwise the items that
        the average user would rate highest. A tie goes to the id that sorts first.

        Parameters
        ----------
        users : id or array-like of ids
            One user, or several.
        n : int, default 10
            The length of each list.
        allow : array-like or set of ids, or None, default None
            Recommend only these items. Unknown ids are ignored.
        exclude : array-like or set of ids, or None, default None
            Never recommend these items. Unknown ids are ignored, unless all are unknown.
        include_seen : bool, default False
            Whether to also recommend the items that a user has in the training data.

        Returns
        -------
        items : ndarray
            Item ids, best first. For one user it is 1D, and shorter than `n` if there are too few items. For several
            it has the shape (user_count, n), and is a masked array if any list is short.
        scores : float32 ndarray
            The unclipped predictions, in the same form.

        Raises
        ------
        ValueError
            If `n` is below 1, `exclude` has only unknown ids, or the result would not fit in memory.
        TypeError
            If `n` is not an integer, or the ids are neither integers nor text.

        Warns
        -----
        UserWarning
            If the model does not store seen items and `include_seen` is False.
        """
        contents, is_single = self._contents, is_scalar(users)
        rows = contents.users.find_indices(users)
        k = _resolve_list_length(n, len(rows), is_single, contents.items)
        results = contents.ranking_scorer.find_top_k(contents.create_batch(rows, k, allow, exclude, include_seen))
        return _convert_to_ids(results, contents.items, is_single)

    def similar_items(self, items: Column, n: int = 10) -> tuple[Array, Float32Array]:
        """Find the `n` other items that are most similar to each item. The search is exact.

        The similarity is the cosine between two items' factors, multiplied by ``sqrt(count / (count + 20))`` for each
        of the two, where ``count`` is its number of training ratings. Few ratings leave the factors mostly noise.
        The model of an `ItemItem` has no factors: it takes the cosine between the items' weighted columns, and lists
        only items that co-occur.

        Parameters
        ----------
        items : id or array-like of ids
            One item, or several.
        n : int, default 10
            The length of each list.

        Returns
        -------
        items : ndarray
            Item ids, most similar first, in the shapes that `recommend` returns.
        similarities : float32 ndarray
            Their similarities, from -1 to 1.

        Raises
        ------
        ValueError
            If an item is unknown, or `n` is below 1.
        """
        return self._find_similar(ITEM_AXIS, items, n)

    def similar_users(self, users: Column, n: int = 10) -> tuple[Array, Float32Array]:
        """Find the `n` other users who are most similar to each user, by the measure of `similar_items`.

        Parameters
        ----------
        users : id or array-like of ids
            One user, or several.
        n : int, default 10
            The length of each list.

        Returns
        -------
        users : ndarray
            User ids, most similar first, in the shapes that `recommend` returns.
        similarities : float32 ndarray
            Their similarities, from -1 to 1.

        Raises
        ------
        ValueError
            If a user is unknown, or `n` is below 1.
        """
        return self._find_similar(USER_AXIS, users, n)

    def evaluate(self, test: Ratings) -> Evaluation:
        """Measure the errors of `predict` on test ratings.

        Every pair counts, even one that is in the training data, so the training ratings give the training error.

        Parameters
        ----------
        test : Ratings
            Ratings with values.

        Returns
        -------
        Evaluation
            The RMSE, the MAE and the fraction of the ratings with an unknown id.

        Raises
        ------
        ValueError
            If the model was trained on implicit feedback, or `test` has no values.
        TypeError
            If `test` is not a `Ratings`.

        Warns
        -----
        UserWarning
            If most test ratings have an unknown id.
        """
        if self.is_implicit:
            raise ValueError(
                "a model of implicit feedback predicts no ratings, so it has no RMSE; use evaluate_ranking"
            )
        self._contents.feedback.check_test_data("test", test)
        evaluation = self._contents.prediction_scorer.evaluate(test, *self._contents.find_indices(test))
        _warn_if_mostly_unknown(evaluation.unknown_share)
        return evaluation

    def evaluate_ranking(self, test: Ratings, n: int = 20, *, min_value: float | None = None) -> RankingEvaluation:
        """Measure how well each test user's top `n` matches their relevant test items.

        Lists exclude a user's training items, so test pairs that are in the training data are left out and counted.

        Parameters
        ----------
        test : Ratings
            Held-out ratings or events.
        n : int, default 20
            The length of each list.
        min_value : float or None, default None
            The minimum test value that is relevant. With None, every rating is relevant, and so is every event
            whose value is above 0.

        Returns
        -------
        RankingEvaluation
            Recall, precision, NDCG and MAP, averaged over the users who have a relevant item.

        Raises
        ------
        ValueError
            If no test pair is both relevant and absent from the training data, `n` is below 1, or `min_value` is
            given and `test` has no values.
        TypeError
            If `test` is not a `Ratings`.

        Warns
        -----
        UserWarning
            If most relevant pairs have an unknown id, or the model does not store seen items.
        """
        check_ratings("test", test)
        if min_value is not None:
            check_ratings("test", test := test._restore_constant_values(), require_values=True)
        contents, n = self._contents, options.check_integer("n", n, 1)
        min_value = None if min_value is None else options.check_finite_number("min_value", min_value)
        users, items = contents.find_indices(test)
        ranking_test = RankingTest(test, contents.feedback, contents.create_batch(users, n), items, min_value=min_value)
        evaluation = ranking_test.evaluate(contents.ranking_scorer.find_top_k)
        _warn_if_mostly_unknown(evaluation.unknown_share)
        return evaluation

    def with_users(self, ratings: Ratings) -> Model:
        """Fold users in: fit their factors to their ratings, with the items fixed.

        Parameters
        ----------
        ratings : Ratings
            All the ratings of each user to add. A known user is refreshed, and needs both old and new ratings.

        Returns
        -------
        Model
            A new model, which shares the item factors with this one.

        Raises
        ------
        ValueError
            If no item is known, a known user lacks an earlier item, or the values do not suit the model.
        TypeError
            If `ratings` is not a `Ratings`.

        Warns
        -----
        UserWarning
            If ratings of unknown items were skipped.
        """
        return Model(fold_in(self._contents, ratings, USER_AXIS))

    def with_items(self, ratings: Ratings) -> Model:
        """Fold items in: fit their factors to their ratings, with the users fixed.

        Parameters
        ----------
        ratings : Ratings
            All the ratings of each item to add. A known item is refreshed, and needs both old and new ratings.

        Returns
        -------
        Model
            A new model, which shares the user factors with this one.

        Raises
        ------
        ValueError
            If no user is known, a known item lacks an earlier user, or the values do not suit the model.
        TypeError
            If `ratings` is not a `Ratings`.

        Warns
        -----
        UserWarning
            If ratings by unknown users were skipped.
        """
        return Model(fold_in(self._contents, ratings, ITEM_AXIS))

    def save(self, path: FilePath, *, seen: bool = True) -> None:
        """Write the model to a file that `load` opens. An existing model file is replaced atomically.

        Parameters
        ----------
        path : str or os.PathLike
            The file name; no suffix is added.
        seen : bool, default True
            Whether to store each user's seen items, which `recommend` excludes.

        Raises
        ------
        ValueError
            If `path` ends in .gz, .bz2, .xz or .zst, since a model file is not compressed; or if `seen` is False and
            the model scores from the seen items.
        OSError
            If the file cannot be written, or exists and is neither empty nor a model file.
        """
        seen_items = self._contents.seen if seen else None
        write_model(path, self._contents, None if seen_items is None else seen_items.concatenate_items())

    def save_libmf(self, path: FilePath, *, by_position: bool = False) -> None:
        """Write the model in LIBMF's text format. Biases become two extra factors.

        Parameters
        ----------
        path : str or os.PathLike
            The file name. One that ends in .gz, .bz2, .xz, .zst or .zip is compressed.
        by_position : bool, default False
            Whether to number the rows by their positions in `user_ids` and `item_ids`, instead of by their ids.

        Raises
        ------
        ValueError
            If the model is that of an `ItemItem` or a `Recommender`; or if `by_position` is False and the ids are
            text, negative or far larger than their count.
        OSError
            If the file cannot be written, or exists and is neither empty nor a LIBMF model.
        """
        write_libmf(path, self._contents, by_position)

    @property
    def _factor_scorer(self) -> FactorScorer:
        return get_factor_scorer(self._contents)

    def _find_similar(self, axis: int, ids: Column, n: int) -> tuple[Array, Float32Array]:
        vocabulary, is_single = self._contents.vocabularies[axis], is_scalar(ids)
        rows = vocabulary.find_known(ids)
        batch = QueryBatch(rows, _resolve_list_length(n, len(rows), is_single, vocabulary), vocabulary.degrees)
        return _convert_to_ids(self._contents.ranking_scorer.find_similar(axis, batch), vocabulary, is_single)


def load(path: FilePath) -> Model:
    """Open a file that `Model.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or os.PathLike
        The model file.

    Returns
    -------
    Model
        The saved model.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or has a newer format.
    OSError
        If the file cannot be opened.
    """
    return Model(read_model(path))


def load_libmf(path: FilePath) -> Model:
    """Open a model in LIBMF's text format.

    Parameters
    ----------
    path : str or os.PathLike
        The model file.

    Returns
    -------
    Model
        A model whose ids are the row numbers. It has no seen items and does not clip predictions.

    Raises
    ------
    ValueError
        If the file is damaged, is not a LIBMF model, or has a classification or one-class loss (``f`` above 2).
    OSError
        If the file cannot be opened.
    """
    return Model(read_libmf(path))


def _warn_if_mostly_unknown(unknown_share: float) -> None:
    if unknown_share > 0.5:
        warn_caller(
            f"{unknown_share:.0%} of the test ratings have a user or an item that the model does not know; "
            "check that users and items are not swapped, and that the ids have the same format"
        )


def _resolve_list_length(n: int, list_count: int, is_single: bool, candidates: Vocabulary) -> int:
    n = options.check_integer("n", n, 1)
    if is_single:
        return min(n, len(candidates))
    description = f"{list_count:,} lists of {n:,}"
    check_memory(list_count * n * _BYTES_PER_RESULT, description, "lower n, or request fewer lists per call")
    return n


def _convert_to_ids(results: TopK, candidates: Vocabulary, is_single: bool) -> tuple[Array, Float32Array]:
    (indices, scores), id_map = results, candidates.id_map
    if is_single:
        length = None if indices.item(-1) >= 0 else int(indices.argmin())
        return id_map.get_ids(indices[0, :length]), scores[0, :length]
    ids = id_map.get_ids(indices)
    if indices[:, -1].min(initial=0) >= 0:
        return ids, scores
    # Code that ignores the mask must not read a real id under it.
    ids[indices < 0], scores[indices < 0] = None if id_map.is_text else -1, -np.inf
    return np.ma.array(ids, mask=indices < 0), np.ma.array(scores, mask=indices < 0)
