"""The memory simulator, against a direct implementation of its model."""

import pytest
from layout.ordering.reference_memory import ReferenceMemory
from support import list_updates

import lasgd
from lasgd.layout import simulate_memory


@pytest.mark.parametrize("order", ["none", "lasgd"])
def test_the_simulator_matches_the_reference_model(ratings, order):
    layout = lasgd.Layout(grid=(2, 3), sequence="shuffled", order=order, cache_bytes=5000, dram_row_bytes=1000)
    plan = layout.plan(ratings, factors=40)
    memory, locations = ReferenceMemory(plan, layout), []
    for _, *pair, _ in list_updates(plan):
        for axis, index in enumerate(pair):
            locations.append(memory.locate(axis, index))
            memory.access(axis, index)
    miss_count = len(locations) - locations.count("cached")
    assert simulate_memory(plan) == (
        locations.count("cached") / len(locations),
        locations.count("open row") / miss_count,
    )
