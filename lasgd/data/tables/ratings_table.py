"""Assigns roles to the columns of any `TableSource`, and converts those columns to validated entries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from lasgd.data.columns import IdColumn, InvalidEntryError, as_table_column, as_table_ids, as_values, check_finite
from lasgd.data.entries import Entries, EntryMetadata, check_nonempty
from lasgd.data.ids.dictionary_column import expand_column
from lasgd.data.tables.column_names import ColumnName
from lasgd.data.tables.event_weights import EVENT_TYPES_HINT, weigh_events
from lasgd.data.tables.missing import check_no_sentinel, compute_missing_mask, is_float_column
from lasgd.data.tables.roles import RoleAssignment
from lasgd.data.tables.sample import EVENTS_HINT, AmbiguousColumnsError
from lasgd.data.tables.selection import ColumnLayout, ColumnSelection, resolve_event_weights
from lasgd.data.tables.table import ColumnRequest, ColumnType, Table, TableSource
from lasgd.data.times import as_times_with_gaps, join_date_and_clock
from lasgd.runtime import options
from lasgd.runtime.arrays import Array, Float32Array
from lasgd.runtime.messages import Option, OptionError, OptionTypeError, warn_caller

# The name of each role's column, or its position if the source has no header.
type SourceColumns = dict[str, Any]
# The number that means "no rating", False if there is none, or None to refuse a likely one.
type MissingValue = float | Literal[False] | None

_COLUMN_TYPES: dict[str, ColumnType] = {
    "user": "id",
    "item": "id",
    "value": "number",
    "time": "time",
    "time_of_day": "time",
}
_EVENT_COLUMN_TYPES: dict[str, ColumnType] = _COLUMN_TYPES | {"value": "id"}


@dataclass
class RatingsTable(Table):
    """A table whose labels are the roles "user" and "item", and optionally "value", "time" and "time_of_day"."""

    source_columns: SourceColumns
    layout: ColumnLayout
    time_error: OptionError | None
    message_prefix: str = ""  # for warnings and deferred errors, which the caller cannot wrap

    @classmethod
    def from_source(cls, source: TableSource, selection: ColumnSelection, *, ids_only: bool = False) -> Self:
        """Decodes the columns of `source` that have a role, or only the two id columns if `ids_only` is true."""
        names, sample = source.column_names, source.sample
        text_names = None if names is None else [str(name) for name in names]
        try:
            assignment = RoleAssignment(text_names, sample, selection, ids_only=ids_only)
        except AmbiguousColumnsError as error:
            if (line := getattr(source, "first_data_line", None)) is None:
                raise
            raise AmbiguousColumnsError(t"line {line:,} and below: {error}") from None
        roles = assignment.roles
        event_weights = resolve_event_weights(text_names, selection, len(sample), roles.get("value"))
        column_types = _COLUMN_TYPES if event_weights is None else _EVENT_COLUMN_TYPES
        table = source.decode_columns(
            [ColumnRequest(role, position, column_types[role]) for role, position in roles.items()]
        )
        columns = {role: as_table_column(column, f"the {role} column") for role, column in table.columns.items()}
        source_columns = {role: position if names is None else names[position] for role, position in roles.items()}
        inferred_roles = [role for role in roles if not _is_set(selection, role)]
        layout = ColumnLayout(roles, text_names, len(sample), inferred_roles, event_weights)
        return cls(columns, table.locate_row, source_columns, layout, assignment.time_error)

    def to_entries(self, missing_value: MissingValue = None) -> Entries:
        check_nonempty(len(self.columns["user"]))
        is_quantity = get_value_name(self.source_columns).is_quantity
        self._skip_rows_without_ids()
        if (event_weights := self.layout.event_weights) is None:
            values = self._convert_values(missing_value, is_quantity) if "value" in self.columns else None
        else:
            values = self._convert_event_types(event_weights, missing_value)
        times = self._convert_times() if "time" in self.columns else None
        users, items = self._convert_ids()
        metadata = EntryMetadata(self.layout, self.time_error, is_quantity, event_weights is not None)
        return Entries(users, items, values, times, metadata)

    def to_id_pairs(self) -> tuple[IdColumn, IdColumn]:
        self._skip_rows_without_ids()
        users, items = map(expand_column, self._convert_ids())
        return users, items

    def _convert_ids(self) -> tuple[IdColumn, IdColumn]:
        with self.locate_errors():
            return as_table_ids(self.columns["user"], "user"), as_table_ids(self.columns["item"], "item")

    def _skip_rows_without_ids(self) -> None:
        for role in ("user", "item"):
            self._skip_rows(compute_missing_mask(self.columns[role]), role, f"{role} id")

    def _skip_rows(self, is_missing: Array | None, role: str, description: str) -> None:
        if is_missing is None or not (count := int(np.count_nonzero(is_missing))):
            return
        if count == len(is_missing):
            hint = EVENTS_HINT if role == "value" else ""
            raise OptionError(
                t"{self.locate_row(0)}: the {description} is missing, as it is in every other row; "
                t"set {Option(role)} to another column{hint}"
            )
        self.filter_rows(~is_missing)
        warn_caller(f"{self.message_prefix}skipped {count:,} {'row' if count == 1 else 'rows'} with no {description}")

    def _convert_event_types(self, weights: Mapping[str, float], missing_value: MissingValue) -> Float32Array:
        if missing_value is not None and missing_value is not False:
            raise OptionError(
                t"{Option('missing_value')} does not apply with {Option('event_weights')}; give that type the weight 0"
            )
        self._skip_rows(compute_missing_mask(self.columns["value"]), "value", "event type")
        with self.locate_errors():
            return weigh_events(self.columns["value"], weights)

    def _convert_values(self, missing_value: MissingValue, is_quantity: bool) -> Float32Array:
        if not is_float_column(self.columns["value"]):
            self._skip_rows(compute_missing_mask(self.columns["value"]), "value", "rating")
        try:
            self.columns["value"] = as_values(self.columns["value"])
        except TypeError as error:
            raise OptionTypeError(t"{error}{EVENT_TYPES_HINT}") from None
        if missing_value is not None and missing_value is not False:
            sentinel = np.float32(options.check_finite_number("missing_value", missing_value))
            self._skip_rows(self.columns["value"] == sentinel, "value", "rating")
        try:
            # This also detects NaN, which saves most columns a search for it.
            minimum, maximum = check_finite(self.columns["value"])
        except InvalidEntryError:
            self._skip_rows(compute_missing_mask(self.columns["value"]), "value", "rating")
            with self.locate_errors():
                minimum, maximum = check_finite(self.columns["value"])
        values: Float32Array = self.columns["value"]
        if missing_value is None and not is_quantity:
            with self.locate_errors():
                check_no_sentinel(values, minimum, maximum)
        return values

    def _convert_times(self) -> Array | None:
        """Times are optional, so the error of a column that was not selected is deferred until they are needed."""
        try:
            with self.locate_errors():
                times = self.columns["time"]
                if "time_of_day" in self.columns:
                    times = join_date_and_clock(times, self.columns["time_of_day"])
                return as_times_with_gaps(times, compute_missing_mask(times))
        except (ValueError, TypeError) as error:
            if "time" not in self.layout.inferred_roles:
                raise
            self.time_error = OptionError(t"{self.message_prefix}{error}")
        self.source_columns = {role: name for role, name in self.source_columns.items() if not role.startswith("time")}
        return None


def get_value_name(source_columns: SourceColumns | None) -> ColumnName:
    """The name of the value column, which is empty if there is none."""
    return ColumnName(str((source_columns or {}).get("value", "")))


def _is_set(selection: ColumnSelection, role: str) -> bool:
    return selection.choices.get(role) is not None
