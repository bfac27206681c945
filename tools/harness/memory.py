"""Measures the peak resident memory of this process."""

import re
from pathlib import Path

from lasgd.layout.memory import trim_heap


def reset_peak_resident_bytes() -> int:
    """Reset the peak to the current resident size, and return that size.

    Free heap memory is released first, so that its reuse counts toward the new peak.
    """
    trim_heap()
    Path("/proc/self/clear_refs").write_text("5")
    return _read_status_bytes("VmRSS")


def read_peak_resident_bytes() -> int:
    return _read_status_bytes("VmHWM")


def _read_status_bytes(field_name: str) -> int:
    return 1024 * int(re.findall(rf"{field_name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
