"""Random ratings, in random dialects, layouts and formats, are read as they were written or are refused."""

import bz2
import csv
import gzip
import io
import json
import lzma
from compression import zstd

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import list_triples

import lasgd

ID_FORMATS = ["{}", "{:07}", "u{}", "Name {}", "é-{}", "a,{}", 'say "{}"', "A:\\{}"]
SCALES = [np.arange(1, 6), np.arange(1, 11) / 2, np.array([-1, 1]), np.array([1, 2, 3, 12, 340, 1200])]
NAMES = {
    "user": ["user", "userId", "Customer ID", "user_id:token"],
    "item": ["item", "movie_id", "StockCode", "ASIN"],
    "value": ["rating", "Stars", "play_count"],
    "time": ["timestamp", "Date", "rated_at"],
}
TIME_FORMATS = ["%s", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
COMPRESSORS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd.compress}
SEEDS = range(60)


def choose(rng, choices):
    return choices[rng.integers(len(choices))]


def generate_frame(rng, id_formats=ID_FORMATS):
    cells = rng.choice(12 * 15, rng.integers(25, 90), replace=False)
    cells = np.sort(cells) if rng.random() < 0.5 else cells
    user_format, item_format = choose(rng, id_formats), choose(rng, id_formats)
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 10**6, len(cells)), "min")
    return pd.DataFrame(
        {
            "user": [user_format.format(5000 + 37 * user) for user in cells // 15],
            "item": [item_format.format(200 + 53 * item) for item in cells % 15],
            "value": rng.choice(choose(rng, SCALES), len(cells)),
            "time": times.strftime(choose(rng, TIME_FORMATS)),
        }
    )


def add_other_columns(rng, frame):
    others = {
        "order_id": rng.integers(50_000, 60_000, len(frame)),
        "price": rng.integers(100, 900, len(frame)) / 100,
        "release_date": ["1999-12-31"] * len(frame),
        "comment": rng.choice(["fine", "so, so", 'a "gem"', "two\nlines"], len(frame)),
    }
    return frame.assign(**{name: column for name, column in others.items() if rng.random() < 0.3})


def format_delimited(rng, rows):
    separator, text = choose(rng, ",;\t|"), io.StringIO()
    if separator == ";" and rng.random() < 0.5:
        rows = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]
    quoting, line_ending = choose(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), choose(rng, ["\n", "\r\n"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_ending).writerows(rows)
    return (choose(rng, ["", "\ufeff"]) + text.getvalue()).encode()


def format_workbook(_, frame):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [list(frame), *frame.itertuples(index=False)]:
        workbook.active.append(row)
    workbook.save(stream)
    return stream.getvalue()


FORMATTERS = {
    "csv": lambda rng, frame: format_delimited(rng, [list(frame), *frame.itertuples(index=False)]),
    "jsonl": lambda _, frame: "".join(json.dumps(row) + "\n" for row in frame.to_dict("records")).encode(),
    "parquet": lambda _, frame: frame.to_parquet(),
    "xlsx": format_workbook,
}


def read_content(rng, directory, content, **options):
    suffix = choose(rng, list(COMPRESSORS))
    (path := directory / f"ratings{suffix}").write_bytes(COMPRESSORS[suffix](content))
    return lasgd.read_ratings(path, **options)


def list_expected(frame):
    return list_triples(lasgd.Ratings(frame["user"], frame["item"], frame.get("value")))


@pytest.mark.parametrize("file_type", FORMATTERS)
def test_a_table_with_known_names_is_read_in_any_column_order(file_type, tmp_path):
    for rng in map(np.random.default_rng, SEEDS):
        frame = generate_frame(rng).drop(columns=["value"] if rng.random() < 0.3 else [])
        table = add_other_columns(rng, frame.rename(columns={role: choose(rng, NAMES[role]) for role in frame}))
        ratings = read_content(rng, tmp_path, FORMATTERS[file_type](rng, table[rng.permutation(table.columns)]))
        assert list_triples(ratings) == list_expected(frame)
        assert ratings.has_values == ("value" in frame)
        assert len(np.unique(ratings.times)) == frame["time"].nunique()


def test_a_table_without_a_header_is_read_correctly_or_refused(tmp_path):
    orders = ["user item value", "user item value time", "time user item value", "user time item", "user item"]
    unusual_orders = ["value user item", "user item order_id value", "user item value price", "user time item value"]
    refused_orders = set()
    for rng in map(np.random.default_rng, range(400)):
        frame, order = generate_frame(rng), choose(rng, orders + unusual_orders)
        frame = frame.assign(order_id=rng.integers(50_000, 60_000, len(frame)), price=1.25)[order.split()]
        try:
            ratings = read_content(rng, tmp_path, format_delimited(rng, list(frame.itertuples(index=False))))
        except ValueError:
            refused_orders.add(order)
        else:
            assert list_triples(ratings) == list_expected(frame), frame
    assert refused_orders.isdisjoint({"user item value", "user item value time", "user item"})


def test_a_wide_table_is_read_with_its_format_and_refused_without(tmp_path):
    for rng in map(np.random.default_rng, SEEDS):
        frame = generate_frame(rng)
        table = frame.pivot(index="user", columns="item", values="value").reset_index().astype(object)
        content = FORMATTERS[choose(rng, ["csv", "xlsx"])](rng, table.where(table.notna(), None))
        assert list_triples(read_content(rng, tmp_path, content, format="wide")) == list_expected(frame)
        with pytest.raises(ValueError, match=r"format='wide'|header="):
            read_content(rng, tmp_path, content)


def test_adjacency_lists_are_read_with_their_format_and_refused_without(tmp_path):
    for rng in map(np.random.default_rng, SEEDS):
        frame = generate_frame(rng, ID_FORMATS[:3])[["user", "item"]]
        content = format_delimited(rng, [[user, *items] for user, items in frame.groupby("user")["item"]])
        assert list_triples(read_content(rng, tmp_path, content, format="adjacency")) == list_expected(frame)
        with pytest.raises(ValueError, match=r"line \d+"):
            read_content(rng, tmp_path, content)
