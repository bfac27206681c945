"""Formats the leading entries of an Arrow column of any type as the text of `TableSource.sample`."""

lazy import pyarrow as pa

from lasgd.data.arrow import to_numpy


def format_entries(column: pa.Array) -> list[str]:
    """Returns the text of each entry, or "" for a null. It never imports pandas, and accepts any value."""
    data_type = column.type
    if not column.null_count and (pa.types.is_integer(data_type) or pa.types.is_floating(data_type)):
        return list(map(str, to_numpy(column).tolist()))
    if pa.types.is_dictionary(data_type):
        # An index in a corrupt file can be out of range.
        return [
            ""
            if index is None or not 0 <= index < len(column.dictionary)
            else format_entries(column.dictionary.slice(index, 1))[0]
            for index in column.indices.to_pylist()
        ]
    if isinstance(data_type, pa.BaseExtensionType) and data_type != pa.uuid():
        return format_entries(column.storage)
    if pa.types.is_nested(data_type):
        return ["[...]" if is_valid else "" for is_valid in column.is_valid().to_pylist()]
    if pa.types.is_timestamp(data_type):
        # The time zone may be unknown on this machine.
        column = column.cast(pa.timestamp(data_type.unit))
    if pa.types.is_temporal(data_type):
        # The conversion to Python objects imports pandas for nanoseconds, and fails outside the years 1 to 9999.
        column = column.cast(pa.large_string())
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        # A Parquet reader does not check that text is valid UTF-8.
        column = column.cast(pa.large_binary())
    return [_format_entry(entry) for entry in column.to_pylist()]


def _format_entry(entry: object) -> str:
    if isinstance(entry, bytes):
        return entry.decode(errors="backslashreplace")
    return "" if entry is None else str(entry)
