import datetime
import decimal
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run_python

from lasgd.io.arrow_sample import format_entries

COLUMNS = [
    (pa.array([1, None], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
    (pa.array([0, None], pa.timestamp("ms", "Unknown/Zone")), "1970-01-01 00:00:00.000"),
    (pa.array([datetime.datetime.min, None]), "0001-01-01 00:00:00.000000"),
    (pa.array([datetime.datetime.max, None]), "9999-12-31 23:59:59.999999"),
    (pa.array([-719_163, None], pa.date32()), "0000-12-31"),
    (pa.array([5, None], pa.duration("ns")), "5"),
    (pa.array([5, None], pa.time64("ns")), "00:00:00.000000005"),
    (pa.array([decimal.Decimal("4.50"), None]), "4.50"),
    (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), "00000000-0000-0000-0000-000000000001"),
    (pa.array([b"a\xff", None]), r"a\xff"),
    (pa.array([b"a\xff", None]).view(pa.string()), r"a\xff"),
    (pa.array([b"a", None], pa.binary_view()), "a"),
    (pa.array(["é", None], pa.string_view()), "é"),
    (pa.array(["1", None], pa.json_()), "1"),
    (pa.array(["a", None]).dictionary_encode(), "a"),
    (pa.array([[1], None], pa.list_(pa.timestamp("ns"))), "[...]"),
    (pa.array([{"a": 1}, None]), "[...]"),
    (pa.array([True, None]), "True"),
    (pa.array([1.5, None], pa.float16()), "1.5"),
    (pa.array([2**64 - 1, None], pa.uint64()), "18446744073709551615"),
    (pa.nulls(2), ""),
]


@pytest.mark.parametrize(("column", "expected"), COLUMNS, ids=[str(column.type) for column, _ in COLUMNS])
def test_every_type_is_formatted_and_a_null_is_empty(column, expected):
    assert format_entries(column) == [expected, ""]


def test_a_partitioned_sample_of_every_type_does_not_import_pandas(tmp_path):
    (tmp_path / "user=1").mkdir()
    table = pa.table({f"column{index}": column for index, (column, _) in enumerate(COLUMNS)})
    pq.write_table(table, tmp_path / "user=1/a.parquet")
    script = """
import pathlib, sys
from lasgd.io.parquet import open_parquet_path
print(len(open_parquet_path(pathlib.Path(sys.argv[1])).sample), "pandas" in sys.modules)
"""
    assert run_python("-c", script, tmp_path).stdout.split() == [str(len(COLUMNS) + 1), "False"]
