"""Lays out ratings and factors for cache, DRAM and NUMA: the grid, the order of updates and the factor placement."""

from lasgd.layout.layout import Layout
from lasgd.layout.ordering.simulate import HitRates, simulate_memory
from lasgd.layout.plan import Plan

__all__ = ["HitRates", "Layout", "Plan", "simulate_memory"]
