import gzip
from compression import zstd

import pandas as pd
from support import run_python

OPTIONAL_LIBRARIES = ("narwhals", "pandas", "pyarrow", "scipy")


def get_imported_libraries(script, *arguments):
    """Runs `script` in a new process, and returns which of `OPTIONAL_LIBRARIES` it imported."""
    report = f"print(*(name for name in {OPTIONAL_LIBRARIES} if name in sys.modules))"
    return run_python("-c", f"import sys\nimport lasgd\n{script}\n{report}", *arguments).stdout.split()


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).write_bytes(content)


def test_numeric_files_import_no_optional_library(tmp_path):
    contents = {
        "a.csv": b"user,item,rating\n1,2,3\n",
        "b.csv.zst": zstd.compress(b"5000000000000,2,3\n"),
        "c.csv.gz": gzip.compress(b"3,2,3\n"),
        "d.mtx": b"%%MatrixMarket matrix coordinate real symmetric\n9 9 1\n9 8 3\n",
    }
    write_files(tmp_path, contents)
    assert get_imported_libraries("assert len(lasgd.read_ratings(sys.argv[1])) == 5", tmp_path / "*") == []


def test_text_and_parquet_files_import_only_pyarrow(tmp_path):
    contents = {
        "a.csv": b"user;item;rating;date\nann;'=x;3,5;2024-01-31\n# a;b;c;d\n;;;\nbob;y;;2024-02-01\n",
        "b.csv.zst": zstd.compress(b"7.0,8,3,2024-01-31T10:00:00Z\n"),
    }
    write_files(tmp_path, contents)
    times = pd.to_datetime(["2024-01-31", "2024-02-01"]).as_unit("ns")
    for index, time in enumerate([times, times.tz_localize("UTC"), times.date]):
        frame = pd.DataFrame({"user": [f"u{index}", "v"], "item": [1, 2], "rating": [4, None], "time": time})
        frame.astype({"user": "category"}).to_parquet(tmp_path / f"{index}.parquet")
    script = """
ratings = lasgd.read_ratings(sys.argv[1])
assert ratings.user_ids.tolist() == ["7", "ann", "u0", "u1", "u2"]
assert ratings.times.dtype.kind == "M"
"""
    assert get_imported_libraries(script, tmp_path / "*") == ["pyarrow"]


def test_operations_on_text_ids_import_only_pyarrow():
    script = """
from lasgd.data.columns import as_ids
from lasgd.data.ids.extension import IdMapExtension
from lasgd.io.formulas import escape_for_csv, unescape_formulas

ratings = lasgd.Ratings([f"u{number}" for number in range(200)], range(200))
assert len(ratings._to_entries().users) == 200
for id_map in ratings._id_maps:
    for query in (["u1", "2"], [2], ["u1", "2"] * 50, [2] * 50):
        assert len(id_map.find_indices(query, "user")) == len(query)
    assert id_map.find_index("unknown", "user") == -1
    for added in lasgd.Ratings(["new"], [999])._id_maps:
        assert len(IdMapExtension(id_map, added).ids.array) == 201
escaped_ids = escape_for_csv(as_ids(["=a", "b,c"], "user"), False)[0]
assert unescape_formulas(escaped_ids).to_pylist() == ["=a", "b,c"]
"""
    assert get_imported_libraries(script) == ["pyarrow"]
