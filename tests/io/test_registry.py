import json

import pyarrow as pa
import pytest
from support import list_triples

from lasgd.data.tables.table import Table
from lasgd.io import registry


class ToyReader:
    """Reads a signature followed by a JSON object that maps each column name to a list."""

    def can_read(self, content, options):
        return content[:4] == b"TOY\n"

    def open_table(self, content, options):
        return ToySource(json.loads(content[4:]))


class ToySource:
    def __init__(self, columns):
        self.column_names, self.columns = list(columns), list(columns.values())
        self.sample = [list(map(str, column)) for column in self.columns]

    def decode_columns(self, requests):
        columns = {request.label: pa.array(self.columns[request.position]) for request in requests}
        return Table(columns, lambda row: f"element {row}")


@pytest.fixture
def read_toy_file(read_file, monkeypatch):
    monkeypatch.setattr(registry, "TABLE_READERS", [ToyReader(), *registry.TABLE_READERS])
    return lambda columns, **options: read_file("TOY\n" + json.dumps(columns), "ratings.toy", **options)


def test_a_registered_format_gets_role_assignment_and_id_conversion(read_toy_file):
    columns = {"stars": [4, 2], "movieId": ["7", "9"], "price": [8, 9], "customer": ["bob", "ann"]}
    ratings = read_toy_file(columns)
    assert list_triples(ratings) == [("ann", 9, 2), ("bob", 7, 4)]
    assert ratings.source_columns == {"user": "customer", "item": "movieId", "value": "stars"}
    assert list_triples(read_toy_file(columns, value="price")) == [("ann", 9, 9), ("bob", 7, 8)]


def test_a_registered_format_gets_skipped_rows_and_error_locations(read_toy_file):
    columns = {"user": [1, 2, 3], "item": [7, 8, 9], "rating": [None, 4, float("inf")]}
    with (
        pytest.warns(UserWarning, match="skipped 1 row"),
        pytest.raises(ValueError, match=r"ratings\.toy: element 2: the rating is NaN, infinite"),
    ):
        read_toy_file(columns)
