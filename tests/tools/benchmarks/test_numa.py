import mmap

import numpy as np
import pytest
from support import ROOT, run_python

from benchmarks.numa import MISPLACED_COLUMN, summarize_placement
from lasgd.layout.memory import HUGE_PAGE_BYTES
from lasgd.runtime.numa import get_page_nodes


def test_a_misplaced_page_is_an_error_unless_its_huge_page_spans_two_nodes():
    pages_per_huge_page = HUGE_PAGE_BYTES // mmap.PAGESIZE
    # The boundary between the two parts is in the middle of the second huge page, all of which is on node 0.
    page_nodes = np.repeat([0, 0, 1, 1], pages_per_huge_page)
    page_nodes[[3, -1]] = 1, 0
    row = summarize_placement("P", page_nodes, np.array([0, 3, 8]) * HUGE_PAGE_BYTES // 2, np.array([0, 1]))
    assert row[MISPLACED_COLUMN] == 2
    assert row["correct, %"] == pytest.approx(100 - 100 * (pages_per_huge_page / 2 + 2) / len(page_nodes))


def test_the_check_fails_if_the_parts_use_too_few_nodes():
    try:
        get_page_nodes(np.ones(1))
    except OSError as error:
        pytest.skip(f"the nodes of pages cannot be queried: {error}")
    process = run_python(ROOT / "tools", "benchmarks.numa", "--quick", "--threads", 2, "--nodes", 99, check=False)
    table = [line.strip("| ").split("|") for line in process.stdout.splitlines() if line.startswith("| ")]
    assert [table[2][0].strip(), table[-1][0].strip()] == ["ratings", "P, 2 threads"]
    assert process.returncode == 1
    assert "the row parts must be on at least 99 nodes" in process.stderr
