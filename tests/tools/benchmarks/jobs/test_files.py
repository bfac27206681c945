import numpy as np
import pytest
from support import generate_triples

import lasgd
from benchmarks.jobs.files import FILE_FORMATS
from peers.readers import read_with_pandas, read_with_polars, read_with_scipy


def compute_signature(matrix):
    """Return the sorted values of each non-empty row and column, which do not depend on how the ids are numbered."""
    return [
        sorted(sorted(values.tolist()) for values in np.split(view.data.astype(np.float32), view.indptr) if len(values))
        for view in (matrix.tocsr(), matrix.tocsc())
    ]


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("format_name", FILE_FORMATS)
def test_lasgd_and_its_peers_read_the_written_matrix(format_name, tmp_path):
    suffix, write_file = FILE_FORMATS[format_name]
    write_file(path := tmp_path / f"ratings{suffix}", triples := generate_triples())
    expected = compute_signature(lasgd.Ratings(*triples).to_sparse())
    assert compute_signature(lasgd.read_ratings(path).to_sparse()) == expected
    for read_matrix in [read_with_scipy] if suffix == ".mtx" else [read_with_polars, read_with_pandas]:
        assert compute_signature(read_matrix(path)) == expected
