"""The sparse matrix of ratings that is the input of every trainer."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self, get_args

import numpy as np
lazy import scipy.sparse

from lasgd.data.arrow import take_rows
from lasgd.data.columns import Column, as_ids, as_values, check_finite
from lasgd.data.duplicates import (
    DuplicateEvents,
    DuplicatePolicy,
    compute_duplicate_mask,
    get_default_policy,
    warn_about_duplicates,
)
from lasgd.data.entries import Entries, EntryMetadata, check_nonempty
from lasgd.data.ids.encoding import EncodedIds, encode_ids, encode_indices
from lasgd.data.ids.id_map import IdMap
from lasgd.data.pattern import SparsityPattern, build_pattern, gather_elements
from lasgd.data.selection import EntrySelection
from lasgd.data.split import SplitBy, check_split_options, find_test_start, sample_test_mask
from lasgd.data.tables.event_weights import EventWeights, check_event_weights
from lasgd.data.tables.ratings_table import MissingValue, RatingsTable, SourceColumns
from lasgd.data.tables.selection import ColumnChoice, ColumnSelection
from lasgd.data.times import get_sort_keys
from lasgd.runtime import options
from lasgd.runtime.arrays import Array, BoolArray, Float32Array, make_read_only
from lasgd.runtime.messages import Option, OptionError
from lasgd.runtime.threads import choose_thread_count, map_in_threads
lazy from lasgd.data.tables.frames import open_frame

EVENTS_METHOD_HINT = "train Recommender (lasgd fit --method recommender), which takes events"
# Fewer ratings can be equal by chance: with 60% at the top of the scale, 10 are equal with a probability of 0.6%.
_MIN_CONSTANT_COLUMN_LENGTH = 10


class Ratings:
    """An immutable sparse matrix of ratings of items by users, with at most one rating per pair.

    Each column may be a list, a NumPy or Arrow array, or a pandas or polars series. The input is neither modified
    nor retained.

    Parameters
    ----------
    users, items : array-like of int or str
        The user id and the item id of each entry. Ids are compared as text: 7, 7.0 and "7" are the same id, and
        "007" is a different one.
    values : array-like of float, default=None
        The rating of each entry. If None, each entry is one implicit-feedback event.
    times : array-like of numbers, dates or ISO 8601 text, default=None
        The time of each entry. Times order the duplicates of a pair, and `split(by="time")` requires them.
    duplicates : {"last", "first", "sum", "mean", "max", "error"}, default=None
        How to merge the entries of a pair that occurs more than once. "last" and "first" go by time, or by position
        if there are no times. If None, ratings use "last" and events use "sum", with a warning.

    Attributes
    ----------
    shape : tuple of (int, int)
        The number of users and the number of items.
    user_ids, item_ids : ndarray
        The distinct ids, sorted.
    values : ndarray of float32
        The read-only value of each pair, in the order of `triples`. For events, it is 1, the merged count, or
        the merged weight.
    times : ndarray or None
        The read-only time of each pair, as numbers or datetime64 in the order of `triples`, or None without times.
        A time that a table left blank is NaT, minus infinity or the minimum integer, and counts as the oldest.
    has_values : bool
        True if the input had values or event weights, and otherwise False. An inferred value column of a file or a data
        frame counts as events if it has 10 or more rows that are all equal.
    source_columns : dict or None
        For a file or a data frame, the name or position of the column used for each of the roles "user", "item",
        "value", "time" and "time_of_day" that is present. Otherwise None.

    Raises
    ------
    TypeError
        If a column has an unsupported type.
    ValueError
        If the columns are empty or differ in length, an id or a time is missing, a value is not finite, or a pair
        has duplicates and `duplicates` is "error".

    See Also
    --------
    Ratings.from_frame, Ratings.from_sparse, read_ratings

    Examples
    --------
    >>> Ratings(["ann", "ann", "bob"], [10, 20, 10], [4.5, 3, 5])
    <Ratings: 3 ratings, 2 users x 2 items>
    """

    values: Float32Array
    times: Array | None
    has_values: bool
    source_columns: SourceColumns | None = None
    _user_map: IdMap
    _item_map: IdMap
    _pattern: SparsityPattern
    _metadata: EntryMetadata
    # The number of duplicates whose values were discarded because `duplicates` was None.
    _dropped_duplicate_count = 0
    # Retained only if there are both duplicates and times, so that a period can be selected and merged again.
    _duplicate_events: DuplicateEvents | None = None
    # The value of a table's constant value column, which was read as events.
    _constant_value: float | None = None

    def __init__(
        self,
        users: Column,
        items: Column,
        values: Column | None = None,
        *,
        times: Column | None = None,
        duplicates: DuplicatePolicy | None = None,
    ) -> None:
        entries = Entries.from_columns(users, items, values, times)
        self._build_matrix(*_encode_id_columns(entries), entries.values, entries.times, duplicates, entries.metadata)

    @classmethod
    def from_sparse(cls, matrix: Any, *, duplicates: DuplicatePolicy = "sum") -> Self:
        """Create ratings from a SciPy sparse matrix.

        Parameters
        ----------
        matrix : scipy.sparse array or matrix of shape (users, items)
            Each stored element is a rating, including stored zeros.
        duplicates : {"last", "first", "sum", "mean", "max", "error"}, default="sum"
            How to merge elements that are stored more than once.

        Returns
        -------
        Ratings
            Ratings with the shape of `matrix`, whose ids are its row and column indices.

        Raises
        ------
        TypeError
            If `matrix` is not a two-dimensional sparse matrix of real numbers.
        ValueError
            If it stores no element, a value is not finite, an index is out of range, or its shape exceeds the limit
            on ids or the available memory.
        """
        if not hasattr(matrix, "tocoo") or matrix.ndim != 2:
            raise TypeError(f"matrix must be a 2D SciPy sparse matrix, got a {type(matrix).__name__}")
        # The constructor checks the indices against the shape, which the kernels rely on.
        cells = scipy.sparse.coo_array(matrix.tocoo())
        check_nonempty(cells.nnz)
        rows, columns = encode_indices(cells.row, cells.shape[0]), encode_indices(cells.col, cells.shape[1])
        check_finite(values := as_values(cells.data))
        return cls._from_encoded(rows, columns, values, None, duplicates, EntryMetadata())

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        user: ColumnChoice = None,
        item: ColumnChoice = None,
        value: ColumnChoice = None,
        time: ColumnChoice = None,
        event_weights: EventWeights | None = None,
        missing_value: MissingValue = None,
        duplicates: DuplicatePolicy | None = None,
    ) -> Self:
        """Create ratings from a data frame.

        Parameters
        ----------
        frame : pandas.DataFrame, polars.DataFrame or pyarrow.Table
            A table with one row per entry. Rows with a missing id or rating are skipped, with a warning.
        user, item : str or int, default=None
            The name or zero-based position of the id column. If None, it is inferred from the column names and
            the first rows.
        value, time : str, int or False, default=None
            The same for the ratings and the times. False uses no such column.
        event_weights : dict of str or int to float, default=None
            The weight of each event type in the value column, as for `read_ratings`.
        missing_value : float or False, default=None
            The value that means "not rated", as for `read_ratings`.
        duplicates : {"last", "first", "sum", "mean", "max", "error"}, default=None
            How to merge the entries of a pair that occurs more than once; see `Ratings`.

        Returns
        -------
        Ratings
            Ratings whose `source_columns` names the columns that were used.

        Raises
        ------
        TypeError
            If `frame` is not a data frame with columns, or a column has an unsupported type.
        ValueError
            If a column does not exist or cannot be inferred, column names are not unique, or an entry is invalid.
        """
        selection = ColumnSelection(user, item, value, time, event_weights=check_event_weights(event_weights))
        table = RatingsTable.from_source(open_frame(frame), selection)
        return cls._from_entries(table.to_entries(missing_value), duplicates, table.source_columns)

    def __len__(self) -> int:
        """Return the number of (user, item) pairs that have a rating or events."""
        return len(self.values)

    def __copy__(self) -> Self:
        """Return ratings that share the arrays of these."""
        ratings = object.__new__(type(self))
        ratings.__dict__ = self.__dict__.copy()
        return ratings

    def __repr__(self) -> str:
        noun = "ratings" if self.has_values and not self._has_event_weights else "pairs with events"
        return f"<Ratings: {len(self):,} {noun}, {self.shape[0]:,} users x {self.shape[1]:,} items>"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix.

        Returns
        -------
        tuple of (int, int)
            The number of user ids and the number of item ids, including ids without ratings.
        """
        return len(self._user_map), len(self._item_map)

    @property
    def user_ids(self) -> Array:
        """The distinct user ids, sorted.

        Returns
        -------
        ndarray of shape (users,)
            A read-only array of int64 if every id is an integer, and otherwise of `str` objects.
        """
        return self._user_map.array

    @property
    def item_ids(self) -> Array:
        """The distinct item ids, sorted.

        Returns
        -------
        ndarray of shape (items,)
            A read-only array of int64 if every id is an integer, and otherwise of `str` objects.
        """
        return self._item_map.array

    def triples(self) -> tuple[Array, Array, Float32Array]:
        """Return the ratings as three new arrays, sorted by user and then by item.

        Returns
        -------
        users, items : ndarray of shape (len(self),)
            The user id and the item id of each rating.
        values : ndarray of float32 of shape (len(self),)
            The value of each rating.
        """
        return *self._pattern.expand_labels(self.user_ids, self.item_ids), self.values.copy()

    def to_sparse(self) -> scipy.sparse.csr_array[np.float32]:
        """Return the ratings as a new SciPy sparse matrix.

        Returns
        -------
        scipy.sparse.csr_array of float32
            A matrix whose rows and columns are in the order of `user_ids` and `item_ids`.
        """
        arrays = (self.values, self._pattern.columns, self._pattern.row_offsets)
        return scipy.sparse.csr_array(arrays, shape=self.shape, copy=True)

    def split(self, test: float = 0.2, *, seed: int = 0, by: SplitBy = "random") -> tuple[Self, Self]:
        """Split the ratings into a training set and a test set.

        Parameters
        ----------
        test : float, default=0.2
            The fraction of the ratings to hold out, above 0 and below 1.
        seed : int, default=0
            The non-negative seed of the random selection. A split by time does not use it.
        by : {"random", "user", "time"}, default="random"
            "random" gives every rating the same probability. "user" holds out the fraction `test` of each user's
            ratings, rounded up or down at random, but leaves each user at least one. "time" holds out the latest
            entries, and then merges the duplicates within each set. Entries with equal times stay in one set, so the
            fraction is the closest one for which every test time is after every training time.

        Returns
        -------
        train, test : Ratings
            Both keep all user ids and item ids. They share no pair, except that a split by time puts a pair in both
            if it has entries in both periods.

        Raises
        ------
        TypeError
            If `test` is not a number or `seed` is not an integer.
        ValueError
            If an option is out of range, either set would be empty, or `by` is "time" and there are no times or all
            are equal.
        """
        check_split_options(test, seed, by)
        if by != "time":
            is_test = sample_test_mask(self._pattern, test, int(seed), by)
            train, test_part = self._select_entries(~is_test), self._select_entries(is_test)
            train._metadata = test_part._metadata = self._metadata._replace(is_random_part=True)
            return train, test_part
        start = find_test_start(self._collect_event_times(), test)
        return self._select_period(lambda times: times < start), self._select_period(lambda times: times >= start)

    @classmethod
    def _from_encoded(
        cls,
        rows: EncodedIds,
        columns: EncodedIds,
        values: Float32Array | None,
        times: Array | None,
        duplicates: DuplicatePolicy | None,
        metadata: EntryMetadata,
    ) -> Self:
        ratings = cls.__new__(cls)
        ratings._build_matrix(rows, columns, values, times, duplicates, metadata)
        return ratings

    @classmethod
    def _from_entries(cls, entries: Entries, duplicates: DuplicatePolicy | None, source_columns: SourceColumns) -> Self:
        ratings = cls.__new__(cls)
        ratings.source_columns, ratings._constant_value = source_columns, _find_constant_value(entries)
        ratings._build_matrix(*_encode_id_columns(entries), entries.values, entries.times, duplicates, entries.metadata)
        return ratings

    @property
    def _id_maps(self) -> tuple[IdMap, IdMap]:
        return self._user_map, self._item_map

    @property
    def _has_event_weights(self) -> bool:
        """Whether the values come from `event_weights`, which makes them implicit feedback."""
        return self._metadata.has_event_weights

    def _to_entries(self) -> Entries:
        rows = np.arange(self.shape[0], dtype=np.int32).repeat(self._pattern.row_degrees)
        users = take_rows(self._user_map.storage, rows)
        items = take_rows(self._item_map.storage, self._pattern.columns)
        # The caller has settled the roles, so the layout need not match that of other ratings.
        metadata = self._metadata._replace(layout=None)
        return Entries(
            as_ids(users, "user"), as_ids(items, "item"), self.values if self.has_values else None, self.times, metadata
        )

    def _restore_constant_values(self) -> Self:
        """Returns these ratings with a constant value column as ratings instead of events."""
        if self._constant_value is None:
            return self
        return self._with_values(np.full_like(self.values, self._constant_value))

    def _with_values(self, values: Float32Array) -> Self:
        """Returns the same pairs with other values, as if each had occurred once."""
        ratings = copy(self)
        ratings.has_values, ratings._constant_value, ratings._duplicate_events = True, None, None
        ratings._set_arrays(self._pattern, values, self.times)
        return ratings

    def _select_ids(self, axis: int, mask: BoolArray) -> Self:
        """Returns the possibly empty ratings of the users (axis 0) or items (axis 1) in `mask`, keeping all ids."""
        if mask.all():
            return self
        return self._select_entries(mask[self._pattern.columns] if axis else mask.repeat(self._pattern.row_degrees))

    def _select_entries(self, mask: BoolArray) -> Self:
        subset = copy(self)
        subset._set_arrays(*_filter_arrays(self._pattern, self.values, self.times, mask))
        if self._duplicate_events is not None:
            subset._duplicate_events = self._duplicate_events.select_pairs(mask).drop_single_events()
        return subset

    def _select_period(self, is_in_period: Callable[[Array], BoolArray]) -> Self:
        """Returns the merged events that `is_in_period` marks, given the sort keys of their times."""
        mask = is_in_period(self._get_time_keys(self.times))
        if (events := self._duplicate_events) is None:
            return self._select_entries(mask)
        mask[events.positions] = False
        events = events.select_events(is_in_period(self._get_time_keys(events.times)))
        mask[events.positions] = True
        subset, events = copy(self), events.select_pairs(mask)
        pattern, values, times = _filter_arrays(self._pattern, self.values, self.times, mask)
        events.merge_into(values, times)
        subset._set_arrays(pattern, _clip_returns(values, events.policy, self._metadata), times)
        subset._duplicate_events = events.drop_single_events()
        return subset

    def _collect_event_times(self) -> Array:
        """Returns the sort key of the time of each event before merging, in no particular order."""
        keys, events = self._get_time_keys(self.times), self._duplicate_events
        return (
            keys if events is None else np.append(np.delete(keys, events.positions), self._get_time_keys(events.times))
        )

    def _get_time_keys(self, times: Array | None) -> Array:
        """Returns the sort keys of `times`, or raises the reason why these ratings have no times."""
        if times is not None:
            return get_sort_keys(times)
        if (time_error := self._metadata.time_error) is not None:
            raise OptionError(t"a split by time requires times, which could not be read: {time_error}")
        raise OptionError(
            t"a split by time requires ratings with times; name their column with {Option('time')} when reading them"
        )

    def _set_arrays(self, pattern: SparsityPattern, values: Float32Array, times: Array | None) -> None:
        self._pattern, self.values = pattern, make_read_only(values)
        self.times = None if times is None else make_read_only(times)

    def _build_matrix(
        self,
        rows: EncodedIds,
        columns: EncodedIds,
        values: Float32Array | None,
        times: Array | None,
        policy: DuplicatePolicy | None,
        metadata: EntryMetadata,
    ) -> None:
        if policy is not None:
            options.check_choice("duplicates", policy, get_args(DuplicatePolicy))
        self._user_map, self._item_map = rows.ids, columns.ids
        self.has_values = values is not None and self._constant_value is None
        if values is None:
            values = np.ones(len(rows.keys), np.float32)
        if times is None:
            pattern, values, duplicate_count = build_pattern(rows, columns, values)
        else:
            if len(values) > 2**32:
                raise ValueError(f"at most {2**32:,} ratings can have times, got {len(values):,}; omit the times")
            pattern, order, duplicate_count = build_pattern(rows, columns, np.arange(len(values), dtype=np.uint32))
            values, times = gather_elements(values, order), gather_elements(times, order)
        if duplicate_count and policy == "error":
            position = int(compute_duplicate_mask(pattern).argmax())
            user, item = (ids[position] for ids in pattern.expand_labels(self.user_ids, self.item_ids))
            raise OptionError(
                t"user {user} has item {item} more than once ({duplicate_count:,} duplicates in total); "
                t"set {Option('duplicates')} to 'last', 'first', 'sum', 'mean' or 'max'"
            )
        is_default, policy = policy is None, policy or get_default_policy(self.has_values, metadata)
        if duplicate_count:
            if metadata.time_error is not None and self.has_values and policy in ("last", "first"):
                raise OptionError(
                    t"times decide among the duplicates of a (user, item) pair, but could not be read: "
                    t"{metadata.time_error}. To decide by position, set {Option('time', False)}"
                )
            if is_default and not metadata.has_event_weights:
                self._dropped_duplicate_count = duplicate_count if policy == "last" else 0
                warn_about_duplicates(duplicate_count, policy, self.has_values, times is not None)
            is_first = ~compute_duplicate_mask(pattern)
            events = DuplicateEvents.collect(is_first, values, times, policy)
            pattern, values, times = _filter_arrays(pattern, values, times, is_first)
            events.merge_into(values, times)
            self._duplicate_events = None if times is None else events
        self._metadata = metadata
        self._set_arrays(pattern, _clip_returns(values, policy, metadata), times)


def check_ratings(name: str, ratings: Ratings, *, require_values: bool = False) -> None:
    """Raises unless the argument `name` is a `Ratings`, which must have values if `require_values` is true."""
    options.check_type(name, ratings, Ratings, "; create one with lasgd.Ratings(...) or lasgd.read_ratings(...)")
    if not require_values or ratings.has_values:
        return
    if ratings._constant_value is not None:
        raise OptionError(
            t"{name} must have values, got a column in which every value is {ratings._constant_value:g}, which means "
            t"events; {EVENTS_METHOD_HINT}, or name the column of ratings with {Option('value')}"
        )
    raise OptionError(
        t"{name} must have values, got events without values; pass values, name their column with "
        t"{Option('value')}, or {EVENTS_METHOD_HINT}"
    )


def _find_constant_value(entries: Entries) -> float | None:
    """Returns the only value of a value column that was inferred, if it is too long to be constant by chance."""
    values, layout = entries.values, entries.metadata.layout
    if values is None or layout is None or "value" not in layout.inferred_roles or entries.metadata.has_event_weights:
        return None
    # The first rows settle most columns without a full pass.
    head = values[:_MIN_CONSTANT_COLUMN_LENGTH]
    is_constant = len(head) == _MIN_CONSTANT_COLUMN_LENGTH and head.min() == head.max() and values.min() == values.max()
    return float(values[0]) if is_constant else None


def _filter_arrays(
    pattern: SparsityPattern, values: Float32Array, times: Array | None, mask: BoolArray
) -> tuple[SparsityPattern, Float32Array, Array | None]:
    selection = EntrySelection(pattern, mask)
    return selection.pattern, selection.filter_array(values), None if times is None else selection.filter_array(times)


def _clip_returns(values: Float32Array, policy: DuplicatePolicy, metadata: EntryMetadata) -> Float32Array:
    """A net quantity below 0 becomes 0, because the purchase that a return cancels can precede the data."""
    return np.maximum(values, 0) if metadata.is_quantity and policy == "sum" else values


def _encode_id_columns(entries: Entries) -> tuple[EncodedIds, EncodedIds]:
    # Hashing a text column is single-threaded, so two text columns are encoded concurrently.
    are_both_text = not isinstance(entries.users, np.ndarray) and not isinstance(entries.items, np.ndarray)
    threads = choose_thread_count(len(entries.users) // 16) if are_both_text else 1
    users, items = map_in_threads(encode_ids, entries[:2], threads)
    return users, items
