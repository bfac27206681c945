import mmap

import pytest

from harness.memory import read_peak_resident_bytes, reset_peak_resident_bytes


def test_the_peak_includes_freed_memory_until_it_is_reset():
    byte_count, baseline_bytes = 64 << 20, reset_peak_resident_bytes()
    mmap.mmap(-1, byte_count, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE).close()
    assert read_peak_resident_bytes() - baseline_bytes == pytest.approx(byte_count, rel=0.2)
    reset_peak_resident_bytes()
    assert read_peak_resident_bytes() - baseline_bytes < byte_count / 2
