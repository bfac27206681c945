from lasgd.layout.plan import Plan
from lasgd.runtime.arrays import Array

def count_hits(plan: Plan, entries: Array, capacity: int, row_bytes: int, dram_row_bytes: int) -> tuple[int, int]: ...
