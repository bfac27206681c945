import gzip

from benchmarks.public_data import read_columns


def test_the_count_that_begins_a_line_of_citeulike_is_not_an_item(tmp_path):
    (tmp_path / "citeulike-a").mkdir()
    (tmp_path / "citeulike-a/users.dat").write_text("2 7 5\n0\n1 9\n")
    assert [column.tolist() for column in read_columns(tmp_path, "citeulike-a")] == [[0, 0, 2], [7, 5, 9]]


def test_an_event_of_online_retail_is_an_item_that_a_known_customer_bought_on_an_invoice(tmp_path):
    lines = [
        "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID",
        "1,A,6,1970-01-01 00:01:00,17.0",
        "1,A,2,1970-01-01 00:01:00,17.0",
        "C2,A,-6,1970-01-01 00:02:00,17.0",
        "3,B,1,1970-01-01 00:03:00,",
        "4,A,1,1970-01-01 00:04:00,17.0",
    ]
    (tmp_path / "online-retail").mkdir()
    (tmp_path / "online-retail/invoices.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    columns = read_columns(tmp_path, "online-retail", with_times=True)
    assert [column.tolist() for column in columns] == [[17, 17], ["A", "A"], [60, 240]]
