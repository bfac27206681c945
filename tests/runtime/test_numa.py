"""First-touch plans, and the NUMA nodes of pages."""

import numpy as np
import pytest

from lasgd.layout.memory import allocate_untouched
from lasgd.runtime import _numa
from lasgd.runtime.numa import get_page_nodes, plan_first_touch, read_node_cpus


def test_parts_are_first_touched_on_their_node(monkeypatch):
    monkeypatch.setattr(_numa, "get_worker_nodes", lambda threads: np.int32([1, 0, 1, 0][:threads]))
    plan = plan_first_touch(8, 4)
    assert (plan.workers.tolist(), plan.nodes.tolist()) == ([1, 1, 3, 3, 0, 0, 2, 2], [0] * 4 + [1] * 4)
    assert plan_first_touch(8, 3, plan.nodes).nodes.tolist() == plan.nodes.tolist()
    assert plan_first_touch(8, 1, plan.nodes).workers.tolist() == [0] * 8


def test_only_touched_pages_have_a_node(map_observable_memory, monkeypatch):
    monkeypatch.setattr("lasgd.layout.memory._map_anonymous", map_observable_memory)
    array = allocate_untouched(1 << 18, np.uint8)
    array[0] = 1
    try:
        nodes = get_page_nodes(array)
    except OSError as error:
        pytest.skip(f"move_pages is not allowed here: {error}")
    assert nodes[0] in read_node_cpus()
    assert (nodes[1:] < 0).all()
