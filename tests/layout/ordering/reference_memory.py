"""A direct implementation of the memory model, for the tests of LASGD and of the simulator."""

from lasgd.layout.grid import compute_row_stride


class ReferenceMemory:
    """An LRU list of (axis, id) pairs, and the open DRAM row of each axis."""

    def __init__(self, plan, layout):
        self.slots = plan._rows.slots, plan._columns.slots
        self.row_bytes, self.dram_row_bytes = 4 * compute_row_stride(plan.factors), layout.dram_row_bytes
        self.capacity = max(1, layout.cache_bytes // self.row_bytes)
        self.cached, self.open_rows = [], [None, None]

    def get_dram_row(self, axis, index):
        return self.slots[axis][index] * self.row_bytes // self.dram_row_bytes

    def locate(self, axis, index):
        if (axis, index) in self.cached:
            return "cached"
        return "open row" if self.get_dram_row(axis, index) == self.open_rows[axis] else "uncached"

    def access(self, axis, index):
        if (axis, index) in self.cached:
            self.cached.remove((axis, index))
        else:
            self.open_rows[axis] = self.get_dram_row(axis, index)
        self.cached = [*self.cached, (axis, index)][-self.capacity :]
