"""Replays a plan on the model of cache and DRAM that LASGD optimizes for."""

from typing import NamedTuple

from lasgd.layout.ordering import _simulate
from lasgd.layout.plan import Plan


class HitRates(NamedTuple):
    """The hit rates that `simulate_memory` returns, as a named tuple.

    Attributes
    ----------
    cache : float
        The fraction of all accesses to rows of factors that hit the cache.
    dram_row : float
        The fraction of the cache misses that hit the open DRAM row.
    """

    cache: float
    dram_row: float


def simulate_memory(plan: Plan) -> HitRates:
    """Simulate the cache and DRAM hit rates of one thread that runs every block once, in row-major order.

    The model is an LRU cache of whole rows of factors, and one open DRAM row for each of the two factor matrices.

    Parameters
    ----------
    plan : Plan
        The plan to replay. The `cache_bytes` and `dram_row_bytes` of ``plan.layout`` set the sizes in the model.

    Returns
    -------
    HitRates
        The hit rates of the cache and of the open DRAM rows, each from 0 to 1.
    """
    capacity, row_bytes, dram_row_bytes, _ = plan.layout._create_score_model(plan.factors)
    cache_hits, dram_hits = _simulate.count_hits(plan, plan._blocks.entries, capacity, row_bytes, dram_row_bytes)
    access_count = 2 * len(plan.ratings)
    return HitRates(cache_hits / access_count, dram_hits / (access_count - cache_hits))
