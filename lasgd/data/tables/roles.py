"""Decides which column of a table has each role. A column gets a role on evidence, never because it is left over."""

from collections.abc import Sequence

from lasgd.data.tables.column_names import ROW_NUMBER_NAMES, TIME_NAMES, VALUE_NAMES, count_named_roles, find_id_columns
from lasgd.data.tables.event_weights import EVENT_TYPES_HINT, format_event_types
from lasgd.data.tables.positional_ids import find_positional_ids
from lasgd.data.tables.sample import (
    EVENTS_HINT,
    WIDE_HINT,
    AmbiguousColumnsError,
    SampledColumn,
    create_ambiguity_error,
)
from lasgd.data.tables.selection import ColumnSelection, Roles, resolve_selection
from lasgd.runtime.messages import Option

_ID_ROLES = ("user", "item")
_ROLE_ORDER = (*_ID_ROLES, "value", "time", "time_of_day")
_LAYOUT_HINT = t"{EVENTS_HINT}{WIDE_HINT}, or {Option('format', 'adjacency')} if each row lists a user's items"


def has_role_names(fields: Sequence[str], selection: ColumnSelection) -> bool:
    """Returns whether `fields` contains a column name that was selected or trained with, or names of two roles."""
    if any(isinstance(choice, str) and choice in fields for choice in selection.choices.values()):
        return True
    training_names = [(selection.training_columns or {}).get(role) for role in _ID_ROLES]
    return all(name in fields for name in training_names) or count_named_roles(fields) > 1


def find_named_column(role: str, names: Sequence[str]) -> int | None:
    """The position of the one column whose name denotes the id `role`, if there is exactly one."""
    positions = find_id_columns(role, names)
    return positions[0] if len(positions) == 1 else None


class RoleAssignment:
    """Assigns the roles, or raises `AmbiguousColumnsError`. `roles` is the result.

    An ambiguous time is no reason to refuse a table, so it is reported in `time_error`.
    """

    def __init__(
        self,
        names: Sequence[str] | None,
        sample: Sequence[Sequence[str]],
        selection: ColumnSelection,
        *,
        ids_only: bool = False,
    ) -> None:
        self._has_header = names is not None
        self._columns = [
            SampledColumn(position, None if names is None else names[position], entries)
            for position, entries in enumerate(sample)
        ]
        self._roles = resolve_selection(names, selection, len(sample))
        self._unassigned = [
            column for column in self._columns if column.position not in self._roles.values() and _has_data(column)
        ]
        self.time_error: AmbiguousColumnsError | None = None

        infers_value = selection.value is None and "value" not in self._roles
        selected_count = len(self._roles)
        self._assign_named_ids()
        has_named_roles = len(self._roles) > selected_count
        if infers_value and selection.event_weights is not None:
            self._assign_event_types(list(selection.event_weights))
        elif infers_value and (value := self._find_by_name(VALUE_NAMES)):
            self._assign("value", value)
            has_named_roles = True
        self._assign_remaining_ids(has_named_roles, infers_value and "value" not in self._roles)
        if not ids_only and selection.time is not False:
            self._assign_time()
        if not ids_only and infers_value and "value" not in self._roles:
            self._assign_unnamed_value(is_item_selected=selection.item is not None)
        self.roles: Roles = {
            role: self._roles[role] for role in (_ID_ROLES if ids_only else _ROLE_ORDER) if role in self._roles
        }

    def _assign(self, role: str, column: SampledColumn) -> None:
        self._roles[role] = column.position
        self._unassigned.remove(column)

    def _find_by_name(self, keys: Sequence[str]) -> SampledColumn | None:
        matches = [column for column in self._unassigned if column.name.key in keys and not column.is_clock]
        return min(matches, key=lambda column: keys.index(column.name.key), default=None)

    def _assign_named_ids(self) -> None:
        candidates = list(self._unassigned)
        for role in _ID_ROLES if self._has_header else ():
            if role in self._roles:
                continue
            matches = [candidates[index] for index in find_id_columns(role, [str(c.header) for c in candidates])]
            if len(matches) > 1:
                cause = f"{' and '.join(repr(column.header) for column in matches)} both look like {role}s"
                raise create_ambiguity_error(cause, self._columns, [role])
            if matches:
                self._assign(role, matches[0])

    def _assign_event_types(self, event_types: Sequence[str]) -> None:
        matches = [column for column in self._unassigned if _has_event_types(column, event_types)]
        if len(matches) != 1:
            subject = "several columns have" if matches else "no column has"
            cause = f"{subject} the event types {format_event_types(event_types)}"
            raise create_ambiguity_error(cause, self._columns, ["value"])
        self._assign("value", matches[0])

    def _assign_remaining_ids(self, has_named_roles: bool, needs_value: bool) -> None:
        if not (missing := [role for role in _ID_ROLES if role not in self._roles]):
            return
        if has_named_roles or any(column.name.excludes_value for column in self._unassigned):
            ids = self._eliminate_to_ids(missing)
        else:
            ids = find_positional_ids(self._unassigned, missing, needs_value, self._columns)
        for role, column in zip(missing, ids, strict=True):
            self._assign(role, column)

    def _eliminate_to_ids(self, missing: list[str]) -> list[SampledColumn]:
        """The columns that remain once those whose name or content rules out a user or an item are removed."""
        candidates = [column for column in self._unassigned if _may_be_id(column)]
        if len(candidates) > len(missing):
            identifiers = [column for column in candidates if column.name.is_identifier]
            candidates = identifiers if len(identifiers) >= len(missing) else candidates
        if len(candidates) > len(missing):
            candidates = [column for column in candidates if not column.is_rating_like and not column.is_time]
        elif "value" not in self._roles:
            candidates = [column for column in candidates if column.name.is_identifier or not column.is_rating_like]
        if "user" in missing and len(candidates) < len(missing):
            # Without a user, a session or an order groups the events.
            candidates = [column for column in self._unassigned if column.name.is_group] + candidates
        if len(candidates) != len(missing):
            cause = f"cannot determine the {' and '.join(missing)} column"
            raise create_ambiguity_error(cause, self._columns, missing, WIDE_HINT if missing == ["item"] else "")
        return candidates

    def _assign_time(self) -> None:
        if "time" not in self._roles:
            named = self._find_by_name(TIME_NAMES)
            candidates = [named] if named else [column for column in self._unassigned if _may_be_time(column)]
            if len(candidates) > 1:
                self.time_error = create_ambiguity_error("several columns could be the time", candidates, ["time"])
            if len(candidates) != 1:
                return
            self._assign("time", candidates[0])
        clocks = [column for column in self._unassigned if column.is_clock and _may_be_time_of_day(column)]
        if len(clocks) == 1 and self._columns[self._roles["time"]].is_date_without_clock:
            self._assign("time_of_day", clocks[0])

    def _assign_unnamed_value(self, is_item_selected: bool) -> None:
        others = [
            column
            for column in self._unassigned
            if not (column.is_time or column.is_clock or column.name.key in TIME_NAMES or column.name.suggests_time)
            and not (column.position == 0 and column.is_row_numbers)
        ]
        numeric = [column for column in others if column.is_numeric and not column.name.excludes_value]
        if not numeric:
            # Without a header, text where the value belongs is more likely a wrong reading than a column to ignore.
            if others and not self._has_header and not is_item_selected:
                cause = f"column {others[0].position} is not numeric, so it cannot be the value"
                hint = t"{EVENTS_HINT}{EVENT_TYPES_HINT}"
                raise create_ambiguity_error(cause, self._columns, ["item", "value"], hint)
            return
        named = [column for column in numeric if column.name.suggests_value]
        is_only_candidate = len(others if self._has_header else numeric) == 1
        if len(named) == 1 or (is_only_candidate and not numeric[0].has_only_large_integers):
            self._assign("value", (named or numeric)[0])
            return
        cause = "several columns could be the value" if len(numeric) > 1 else "cannot determine the value column"
        raise create_ambiguity_error(cause, self._columns, ["value"], EVENTS_HINT if self._has_header else _LAYOUT_HINT)


def _has_data(column: SampledColumn) -> bool:
    """False for row labels, and for the empty columns that trailing separators produce."""
    if column.name.key not in ROW_NUMBER_NAMES:
        return True
    if column.header is None:
        return column.position < 2 or any(column.entries)
    return not column.is_numeric


def _has_event_types(column: SampledColumn, event_types: Sequence[str]) -> bool:
    if not column.entries:
        # The names of a `DecodedSource` determine its roles.
        return column.name.key in VALUE_NAMES
    # A data frame stores integers as floats if one is missing.
    entries = {entry.removesuffix(".0") for entry in column.present_entries}
    # One matching name is evidence, but one matching number is not: ids and counts have small numbers too.
    return not entries.isdisjoint(event_types) and (not column.is_numeric or entries.issubset(event_types))


def _may_be_id(column: SampledColumn) -> bool:
    name = column.name
    if name.is_record_id or name.is_attribute or name.suggests_value or name.suggests_time or name.key in TIME_NAMES:
        return False
    return not (column.is_date or column.is_clock or column.has_fractions)


def _may_be_time(column: SampledColumn) -> bool:
    return (column.is_time or column.name.suggests_time) and not column.name.excludes_time and not column.is_clock


def _may_be_time_of_day(column: SampledColumn) -> bool:
    return column.header is None or column.name.key.endswith(("time", "hour", "timeofday", "timestamp"))
