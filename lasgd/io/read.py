"""Reads ratings from files of any registered format."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, get_args

from lasgd.data.columns import IdColumn
from lasgd.data.duplicates import DuplicatePolicy
from lasgd.data.entries import Entries, NoRatingsError, concatenate_entries, merge_metadata
from lasgd.data.ratings import Ratings
from lasgd.data.tables.event_weights import EventWeights, check_event_weights
from lasgd.data.tables.ratings_table import MissingValue, RatingsTable, SourceColumns
from lasgd.data.tables.selection import ColumnChoice, ColumnSelection
from lasgd.io.delimited.dialect import TextOptions
from lasgd.io.paths import check_distinct, expand_paths, find_common_parent
from lasgd.io.registry import open_file
from lasgd.io.table_reader import Format, ReadOptions
from lasgd.runtime import options
from lasgd.runtime.files import FilePath
from lasgd.runtime.messages import Option, OptionError
lazy from lasgd.io.adjacency import open_adjacency_file
lazy from lasgd.io.wide import open_wide_file

# Above this number of entries, the memory that Arrow used for parsing is returned to the system.
_MEMORY_RELEASE_THRESHOLD = 1 << 18


def read_ratings(
    path: FilePath | Iterable[FilePath],
    *,
    format: Format = "auto",
    user: ColumnChoice = None,
    item: ColumnChoice = None,
    value: ColumnChoice = None,
    time: ColumnChoice = None,
    event_weights: EventWeights | None = None,
    missing_value: MissingValue = None,
    sep: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    decimal: str | None = None,
    comments: bool | None = None,
    duplicates: DuplicatePolicy | None = None,
) -> Ratings:
    """Read ratings from delimited text, Parquet, JSON Lines, Excel, Matrix Market or Netflix Prize files.

    The file type is detected from the content. An option that is None is inferred from the file; if the file is
    ambiguous, the error names the option to set. `sep`, `encoding`, `header`, `decimal` and `comments` apply only to
    delimited text.

    Parameters
    ----------
    path : str, path-like or iterable of them
        A file, a glob pattern such as "shards/*.csv", a Parquet directory, or several of these. A list is read in
        its order, and a pattern in name order. A file that ends in .gz, .bz2, .xz, .zst or .zip is decompressed.
    format : {"auto", "wide", "adjacency"}, default="auto"
        "auto" expects one rating per row. "wide" expects one row per user and one column per item, and "adjacency"
        a user and then that user's items on each line.
    user, item : str or int, default=None
        The name or zero-based position of the id column. In a wide file, ``user=False`` numbers the rows from 0.
    value, time : str, int or False, default=None
        The name or zero-based position of the ratings and of the times. False uses no such column.
    event_weights : dict of str or int to float, default=None
        The weight of each event type, such as ``{"view": 1, "addtocart": 4}``. The value column then has these types,
        and is inferred from them if `value` is None. Every type needs a finite weight of at least 0, where 0 means no
        interest. The result is implicit feedback, and the weights of a pair's events are summed by default.
    missing_value : float or False, default=None
        The value that means "not rated", whose rows are skipped. False means that there is none. With None, a value
        such as -1 or 99 that stands apart from the rating scale is an error.
    sep : str, default=None
        The field separator. A space matches any sequence of spaces and tabs.
    encoding : str, default="utf-8"
        The name of a Python text codec. It is never inferred.
    header : bool, default=None
        Whether the first row contains column names.
    decimal : {".", ","}, default=None
        The decimal separator. The other character is then the thousands separator.
    comments : bool, default=None
        True if a line such as "#12,5,4" is a comment, and False if it has an id that starts with "#".
    duplicates : {"last", "first", "sum", "mean", "max", "error"}, default=None
        How to merge the entries of a pair that occurs more than once; see `Ratings`.

    Returns
    -------
    Ratings
        Ratings whose `source_columns` names the columns that were used.

    Raises
    ------
    OSError
        If a file cannot be opened.
    TypeError
        If an option or a column has an unsupported type.
    ValueError
        If an option is invalid, there are no ratings, a file is malformed, ambiguous or given twice, or shards
        differ in their roles. The message names the file, and the line or row where there is one.

    Warns
    -----
    UserWarning
        If rows with no id or no rating were skipped, or duplicates were merged while `duplicates` is None.
    """
    options.check_choice("format", format, get_args(Format))
    selection, text_options = (
        ColumnSelection(user, item, value, time, event_weights=check_event_weights(event_weights)),
        TextOptions(sep, encoding, header, decimal, comments),
    )
    read_options = ReadOptions(selection, text_options, format, missing_value)
    return read_files(expand_paths(path), read_options).to_ratings(duplicates)


class FileEntries(NamedTuple):
    """The entries of one or more files, before their duplicates are merged."""

    entries: Entries
    source_columns: SourceColumns
    error_prefix: str

    def to_ratings(self, duplicates: DuplicatePolicy | None) -> Ratings:
        with prefix_errors(self.error_prefix):
            return Ratings._from_entries(self.entries, duplicates, self.source_columns)


def read_files(paths: Sequence[str], read_options: ReadOptions) -> FileEntries:
    check_distinct(paths)
    entries, source_columns = read_entries(paths, read_options._replace(partition_root=find_common_parent(paths)))
    error_prefix = paths[0] if len(paths) == 1 else f"{paths[0]} and the other shards"
    if entries is None:
        raise OptionError(f"{error_prefix}: there are no ratings")
    return FileEntries(entries, source_columns, error_prefix)


def read_entries(paths: Sequence[str], read_options: ReadOptions) -> tuple[Entries | None, SourceColumns]:
    """Returns the concatenated entries of `paths`, or None if all are empty, and the columns used in the first file."""
    shards: dict[str, Entries] = {}
    source_columns: SourceColumns = {}
    for path in paths:
        with prefix_errors(path), suppress(NoRatingsError):
            table = read_table(path, read_options)
            shards[path] = table.to_entries(read_options.missing_value)
            source_columns = source_columns or table.source_columns
            del table
    if not shards:
        return None, source_columns
    metadata = merge_metadata(shards)
    entries = concatenate_entries([shards.pop(name) for name in list(shards)], metadata)
    if len(entries.users) > _MEMORY_RELEASE_THRESHOLD and (pyarrow := sys.modules.get("pyarrow")):
        # Arrow's pool would retain the memory used for parsing, which NumPy cannot reuse.
        pyarrow.default_memory_pool().release_unused()
    is_used = {"time": entries.times is not None, "time_of_day": entries.times is not None}
    return entries, {role: column for role, column in source_columns.items() if is_used.get(role, True)}


def read_id_pairs(path: str, read_options: ReadOptions) -> tuple[IdColumn, IdColumn]:
    """Returns the user ids and the item ids of a file, in file order and converted by `as_ids`."""
    with prefix_errors(path):
        return read_table(path, read_options, ids_only=True).to_id_pairs()


def read_table(path: FilePath, read_options: ReadOptions, *, ids_only: bool = False) -> RatingsTable:
    """Returns the decoded columns of `path` that have a role, in file order and not yet validated."""
    selection = read_options.selection
    if read_options.format == "auto":
        source = open_file(path, read_options)
    else:
        is_wide = read_options.format == "wide"
        # These formats determine the roles, except that a wide file has a user column and values to ignore.
        for role, choice in selection.choices.items():
            if (
                choice is not None
                and not (role == "user" and is_wide)
                and not (choice is False and role in ("value", "time"))
            ):
                raise OptionError(t"{Option(role)} does not apply with {Option('format', read_options.format)}")
        source = open_wide_file(path, read_options) if is_wide else open_adjacency_file(path, read_options)
        selection = ColumnSelection(value=selection.value, event_weights=selection.event_weights)
    table = RatingsTable.from_source(source, selection, ids_only=ids_only)
    table.message_prefix = f"{path}: "
    return table


@contextmanager
def prefix_errors(path: FilePath) -> Iterator[None]:
    """Prefixes the message of a `ValueError` with `path`, preserving the options that it names."""
    try:
        yield
    except ValueError as error:
        raise OptionError(t"{path}: {error}") from None
