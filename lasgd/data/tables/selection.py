"""The columns that the caller selects, and those that a table was read with."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

from lasgd.data.tables.column_names import ColumnName, normalize_name
from lasgd.data.tables.event_weights import check_event_weights
from lasgd.runtime.messages import Option, OptionError, OptionTypeError

# A column name, a zero-based position, False for no column, or None to infer the column.
type ColumnChoice = str | int | Literal[False] | None
# The position of each role's column.
type Roles = dict[str, int]

_GENERIC_NAMES = ("user", "item", "row", "col", "column", "value")


class ColumnSelection(NamedTuple):
    """`training_columns` is a model's `ColumnLayout.to_record`, which applies to roles that are not selected."""

    user: ColumnChoice = None
    item: ColumnChoice = None
    value: ColumnChoice = None
    time: ColumnChoice = None
    training_columns: Mapping[str, Any] | None = None
    event_weights: Mapping[str, float] | None = None  # from `check_event_weights`; the value column has these types

    @property
    def choices(self) -> dict[str, ColumnChoice]:
        return {"user": self.user, "item": self.item, "value": self.value, "time": self.time}


class ColumnLayout(NamedTuple):
    """The roles of one table's columns."""

    roles: Roles
    names: Sequence[str] | None
    column_count: int
    inferred_roles: Sequence[str]
    event_weights: Mapping[str, float] | None = None

    def to_record(self) -> dict[str, Any]:
        """The form that a model file stores: each role's name, or its position without a header."""
        roles = {role: position for role, position in self.roles.items() if role in ("user", "item", "value")}
        record = {role: self._get_source(role) for role in roles} | {"column_count": self.column_count}
        return record if self.event_weights is None else record | {"event_weights": dict(self.event_weights)}

    def check_agreement(self, path: str, other: ColumnLayout, other_path: str) -> None:
        """Raises unless two shards have the same kind of column in each inferred role."""
        for role in ("user", "item", "value"):
            if role not in self.inferred_roles or role not in self.roles or role not in other.roles:
                continue
            if self.names is None or other.names is None:
                # A shard without a header is read by position, which must be what the header says.
                does_agree = self.roles[role] == other.roles[role]
            else:
                kinds = {_get_kind(role, str(layout._get_source(role))) for layout in (self, other)}
                does_agree = len(kinds - {None}) <= 1
            if not does_agree:
                raise OptionError(
                    t"the {role} is {self._describe(role)} in {path}, but {other._describe(role)} in {other_path}; "
                    t"give every shard the same header, or set {Option(role)} to a position"
                )

    def _get_source(self, role: str) -> str | int:
        return self.roles[role] if self.names is None else self.names[self.roles[role]]

    def _describe(self, role: str) -> str:
        return f"column {self.roles[role]}" + ("" if self.names is None else f" ({self._get_source(role)!r})")


def resolve_selection(names: Sequence[str] | None, selection: ColumnSelection, column_count: int) -> Roles:
    """Returns the positions of the columns that `selection` specifies."""
    if selection.value is False and selection.event_weights is not None:
        raise OptionError(t"{Option('event_weights')} does not apply with {Option('value', False)}")
    roles = {}
    for role, choice in selection.choices.items():
        if choice is None or (choice is False and role in ("value", "time")):
            continue
        if isinstance(choice, str):
            roles[role] = _find_selected_column(role, choice, names)
        elif isinstance(choice, bool) or not isinstance(choice, Integral):
            raise OptionTypeError(t"{Option(role)} must be a column name or a zero-based position, got {choice!r}")
        elif not 0 <= int(choice) < column_count:
            raise OptionError(
                t"{Option(role, int(choice))} is not a column; positions are between 0 and {column_count - 1}"
            )
        else:
            roles[role] = int(choice)
    if len(set(roles.values())) < len(roles):
        raise OptionError(t"{[Option(role, bare=True) for role in roles]} must be different columns")
    for role, position in _find_training_columns(selection.training_columns or {}, names, column_count).items():
        if selection.choices[role] is None and position not in roles.values():
            roles[role] = position
    return roles


def resolve_event_weights(
    names: Sequence[str] | None, selection: ColumnSelection, column_count: int, value_position: int | None
) -> Mapping[str, float] | None:
    """Returns the weights that `selection` specifies, or those of training if the value column is the same."""
    record = selection.training_columns or {}
    if selection.event_weights is not None or value_position is None or "event_weights" not in record:
        return selection.event_weights
    is_same_column = _find_training_columns(record, names, column_count).get("value") == value_position
    return check_event_weights(record["event_weights"]) if is_same_column else None


def _find_training_columns(record: Mapping[str, Any], names: Sequence[str] | None, column_count: int) -> Roles:
    sources = {role: record[role] for role in ("user", "item", "value") if role in record}
    if names is not None:
        matches = {role: _find_by_name(source, names) for role, source in sources.items() if isinstance(source, str)}
        return {role: positions[0] for role, positions in matches.items() if len(positions) == 1}
    # Positions carry over to a file of the same shape, and the order of two leading id columns to any file.
    if record.get("column_count") != column_count:
        sources = {role: sources.get(role) for role in ("user", "item")}
        sources = sources if list(sources.values()) in ([0, 1], [1, 0]) else {}
    return {role: source for role, source in sources.items() if source in range(column_count)}


def _find_by_name(name: str, names: Sequence[str]) -> list[int]:
    if name in names:
        return [names.index(name)]
    return [position for position, other in enumerate(names) if normalize_name(other) == normalize_name(name)]


def _find_selected_column(role: str, name: str, names: Sequence[str] | None) -> int:
    if names is None:
        raise OptionError(t"{Option(role, name)} is not a column name in the first row; give a zero-based position")
    if len(positions := _find_by_name(name, names)) != 1:
        raise OptionError(t"{Option(role, name)} is not one of the columns {list(names)}")
    return positions[0]


def _get_kind(role: str, header: str) -> str | None:
    """What a column measures or identifies, or None for a name that is compatible with any."""
    name = ColumnName(header)
    kind = ("rating" if name.is_rating else name.key) if role == "value" else name.get_entity(role) or name.key
    return None if kind in _GENERIC_NAMES else kind
