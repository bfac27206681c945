import datetime
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support import list_triples

HEADER = ["user", "item", "rating"]
ROWS = [[1.0, 20, 4.5], [5, 10.0, 0], [5, 30, 1.125]]
TRIPLES = [(1, 20, 4.5), (5, 10, 0), (5, 30, 1.125)]


def create_workbook(rows):
    """Returns a workbook that has `rows` in its first visible sheet."""
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Ratings")
    workbook.active.sheet_state, workbook.active = "hidden", sheet
    for row in rows:
        sheet.append(row)
    workbook.create_sheet("Other").append([7, 8, 9])
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        ROWS,
        [["Ratings, 2024"], [], HEADER, ROWS[0], [], *ROWS[1:]],
        [[], [], *([None, *row] for row in [HEADER, *ROWS])],
        [[*HEADER, "review"], *([*row, 'a "b",\nc'] for row in ROWS)],
    ],
)
def test_the_first_visible_sheet_is_read_as_a_table(read_file, rows):
    assert list_triples(read_file(create_workbook(rows), "ratings.xlsx")) == TRIPLES


def test_text_options_do_not_change_numeric_cells(read_file):
    content = create_workbook([HEADER, *ROWS, [6, 10, "2,5"]])
    assert list_triples(read_file(content, decimal=",", sep=";", encoding="utf-16")) == [*TRIPLES, (6, 10, 2.5)]


def test_date_cells_are_times(read_file):
    times = [datetime.date(2024, 1, 31), datetime.datetime(2024, 2, 1, 10, 30), datetime.datetime(2024, 2, 2)]
    ratings = read_file(
        create_workbook([[*HEADER, "date"], *([*row, time] for row, time in zip(ROWS, times, strict=True))])
    )
    np.testing.assert_array_equal(ratings.times, np.array(times, "datetime64[s]"))


def test_a_number_of_16_digits_is_rejected_only_as_an_id(read_file):
    rows = [[*HEADER, "timestamp"], [10**15 - 1, "12345678901234567", 4, 1_700_000_000_000_000]]
    assert list_triples(read_file(create_workbook(rows))) == [(10**15 - 1, 12345678901234567, 4)]
    with pytest.raises(ValueError, match="line 4: a spreadsheet has rounded this item id"):
        read_file(create_workbook([[], *([None, *row] for row in [*rows, [1, 10**15, 4, 1_700_000_000_000_000]])]))


def test_the_line_in_an_error_is_the_row_of_the_sheet(read_file):
    rows = [[], [], [*HEADER, "review"], *([*row, "a\nb"] for row in ROWS), [], [6, 10, "good"]]
    with pytest.raises(ValueError, match="line 8: the rating 'good'"):
        read_file(create_workbook(rows))


def test_an_opendocument_spreadsheet_is_read(read_file):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Ratings">{rows}</table:table>')
    assert list_triples(read_file(stream.getvalue(), "ratings.ods")) == TRIPLES


def test_an_excel_97_workbook_is_read(read_file):
    ratings = read_file(Path(__file__).with_name("ratings.xls").read_bytes(), "ratings.xls")
    assert list_triples(ratings) == TRIPLES
    np.testing.assert_array_equal(ratings.times, np.arange("2024-01-01", "2024-01-04", dtype="datetime64[D]"))


def test_a_used_range_above_the_size_limit_is_rejected_before_it_is_allocated(read_file, monkeypatch):
    monkeypatch.setattr("lasgd.io.excel.compute_size_limit", lambda: 32 * 28_000)
    workbook = openpyxl.load_workbook(io.BytesIO(create_workbook([HEADER, *ROWS])))
    workbook["Other"]["AB1000"] = 1
    workbook["Ratings"]["ZZ5000"].number_format = "0.00"
    workbook.save(stream := io.BytesIO())
    assert list_triples(read_file(stream.getvalue())) == TRIPLES
    workbook["Ratings"]["AB1001"] = 1
    workbook.save(stream := io.BytesIO())
    with pytest.raises(ValueError, match="spans 1,001 rows and 28 columns, which exceeds the limit of 28,000 cells"):
        read_file(stream.getvalue())


def test_an_empty_or_corrupt_workbook_is_an_error(read_file):
    with pytest.raises(ValueError, match="no ratings"):
        read_file(create_workbook([]))
    for content in (create_workbook(ROWS)[:-30], b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)):
        with pytest.raises(ValueError, match="cannot be read as a workbook"):
            read_file(content)


def test_the_error_names_the_missing_extra(read_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r"\[excel\]"):
        read_file(create_workbook(ROWS))
