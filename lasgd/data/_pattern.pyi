from lasgd.data.ids.encoding import EncodedIds
from lasgd.data.pattern import SparsityPattern
from lasgd.runtime.arrays import Array, Int32Array, Int64Array

def count_buckets(rows: EncodedIds, shift: int, counts: Int64Array) -> None: ...
def scatter_triples(
    rows: EncodedIds,
    columns: EncodedIds,
    payloads: Array,
    shift: int,
    cursors: Int64Array,
    rows_in_bucket: Array,
    sorted_columns: Int32Array,
    sorted_payloads: Array,
) -> None: ...
def sort_buckets(
    bucket_offsets: Int64Array,
    shift: int,
    column_bits: int,
    rows_in_bucket: Array,
    columns: Int32Array,
    payloads: Array,
    row_offsets: Int64Array,
    threads: int,
) -> int: ...
def gather_words(source: Array, order: Array, target: Array, threads: int) -> None: ...
def find_positions(
    pattern: SparsityPattern, rows: Int32Array, columns: Int32Array, positions: Int64Array, threads: int
) -> None: ...
def count_columns(columns: Int32Array, counts: Int32Array) -> None: ...
