"""Reads the memory and CPU limits of the machine and its cgroups, and rejects allocations that exceed them."""

import math
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string.templatelib import Template

from lasgd.runtime.messages import OptionError

MAX_IDS = 2**31 - 1
# Any limit under which Python runs is above this, so a smaller request needs no system call.
_MIN_MEMORY_LIMIT = 1 << 20
_PROCESS_DIRECTORY = Path("/proc/self")


def check_memory(byte_count: int, description: Template | str, hint: Template | str) -> None:
    """Raises `OptionError` if `byte_count` exceeds the memory limit, so that the OOM killer does not end the process.

    `description` is the plural subject of the message, and `hint` says how to use less memory. Both may name options.
    """
    if byte_count <= _MIN_MEMORY_LIMIT:
        return
    memory_limit = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *read_memory_limits()])
    if byte_count > memory_limit:
        raise OptionError(
            t"{description} need {byte_count / 1e9:,.1f} GB, "
            t"but this process may use {memory_limit / 1e9:,.1f} GB; {hint}"
        )


@cache
def read_memory_limits(process_directory: Path = _PROCESS_DIRECTORY) -> list[int]:
    """Returns the memory limit, in bytes, of each cgroup that contains this process."""
    limits = _iterate_cgroup_limits(process_directory, "memory", ["memory.limit_in_bytes"], ["memory.max"])
    return [byte_count for (byte_count,) in limits]


def read_cpu_quotas(process_directory: Path = _PROCESS_DIRECTORY) -> list[int]:
    """Returns the CPU quota, rounded up to a core count, of each cgroup that contains this process."""
    limits = _iterate_cgroup_limits(process_directory, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return [math.ceil(quota / period) for quota, period in limits]


def _iterate_cgroup_limits(
    process_directory: Path, controller: str, v1_files: list[str], v2_files: list[str]
) -> Iterator[list[int]]:
    for line in _read_text_or_empty(process_directory / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        for root, mount_point in _iterate_cgroup_mounts(process_directory, controller if controllers else None):
            if not Path(group).is_relative_to(root):
                continue
            relative_group = Path(group).relative_to(root)
            for ancestor in (relative_group, *relative_group.parents):
                paths = (mount_point / ancestor / name for name in (v1_files if controllers else v2_files))
                tokens = " ".join(map(_read_text_or_empty, paths)).split()
                if tokens and all(token.isdecimal() for token in tokens):
                    yield [int(token) for token in tokens]


def _iterate_cgroup_mounts(process_directory: Path, v1_controller: str | None) -> Iterator[tuple[Path, Path]]:
    """Yields the root group and the mount point of each mount of `v1_controller`, or of cgroup v2 if it is None."""
    for line in _read_text_or_empty(process_directory / "mountinfo").split("\n")[:-1]:
        _, _, _, root, mount_point, *_, file_system, _, mount_options = line.split(" ")
        has_controller = file_system == "cgroup" and v1_controller in mount_options.split(",")
        if has_controller or (file_system == "cgroup2" and v1_controller is None):
            yield _decode_mount_path(root), _decode_mount_path(mount_point)


def _decode_mount_path(field: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field))


def _read_text_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
