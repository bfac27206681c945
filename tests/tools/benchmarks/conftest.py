import numpy as np
import pandas as pd
import pytest
from support import generate_clustered_events, generate_positive_triples

from benchmarks.public_data import FILE_NAMES


@pytest.fixture(scope="session")
def public_data(tmp_path_factory):
    """A directory of public data sets, and the planted triples that each holds. Each time is the entry's position.

    The published splits hold clustered events instead, of which the first 6,000 are the training set.
    """
    directory = tmp_path_factory.mktemp("public")
    users, items, values = generate_positive_triples(100, 60, 2500)
    triples, times = (users, items, np.ceil(values)), 10**9 + np.arange(2500)
    separators = {".data": "\t", ".csv": ",", ".dat": "::", ".txt": " "}
    for name, file_name in FILE_NAMES.items():
        (path := directory / name / file_name).parent.mkdir()
        if path.suffix == ".npz":
            np.savez(path, **dict(zip(("rows", "cols", "ratings"), triples, strict=True)))
        elif name == "citeulike-a":
            item_lists = (items[users == user] for user in range(100))
            path.write_text("".join(" ".join(map(str, [len(each), *each])) + "\n" for each in item_lists))
        elif name == "online-retail":
            # Items are merged in pairs, so that customers buy them again.
            columns = {"CustomerID": users, "StockCode": items // 2, "InvoiceDate": times.astype("datetime64[s]")}
            pd.DataFrame(columns | {"InvoiceNo": times, "Quantity": 1}).to_csv(path, index=False)
        else:
            np.savetxt(path, np.transpose([*triples, times]), "%d", separators[path.suffix])
    rows, columns = generate_clustered_events()
    for name in ("gowalla", "yelp2018"):
        (directory / name).mkdir()
        np.savez(directory / name / "train.npz", rows=rows[:6000], cols=columns[:6000])
        np.savez(directory / name / "test.npz", rows=rows[6000:], cols=columns[6000:])
    return directory, triples
