"""Resource limits."""

import pytest

from lasgd.runtime.limits import check_memory, read_cpu_quotas, read_memory_limits
from lasgd.runtime.messages import Option, OptionError


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(exist_ok=True, parents=True)
        (directory / name).write_text(content)


def test_cgroup_v2_limits_are_found_at_every_level(tmp_path):
    limits = {"cpu.max": "max 100000", "a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}
    write_files(tmp_path / "unified", limits | {"a/memory.max": "4096\n", "a/b/memory.max": "max\n"})
    mounts = f"1 0 0:1 / {tmp_path}/unified rw shared:4 - cgroup2 cgroup2 rw\n"
    write_files(tmp_path, {"cgroup": "0::/a/b\n", "mountinfo": mounts})
    assert (read_cpu_quotas(tmp_path), read_memory_limits(tmp_path)) == ([8, 3], [4096])


@pytest.mark.parametrize("mount_name", ["cpu,cpuacct", "cpuacct,cpu", "cpu", "cpu limits"])
@pytest.mark.parametrize(("root", "subdirectory"), [("/", "docker/a"), ("/docker", "a"), ("/docker/a", "")])
def test_cgroup_v1_limits_are_found_under_any_mount_name_and_root(tmp_path, mount_name, root, subdirectory):
    period = {"cpu.cfs_period_us": "100000\n"}
    write_files(tmp_path / mount_name, period | {"cpu.cfs_quota_us": "-1\n"})
    write_files(tmp_path / mount_name / subdirectory, period | {"cpu.cfs_quota_us": "250000\n"})
    write_files(tmp_path / "other", period | {"cpu.cfs_quota_us": "100000\n"})
    write_files(tmp_path / "ram" / subdirectory, {"memory.limit_in_bytes": "8192\n"})
    mounts = [
        f"{root} {tmp_path}/{mount_name.replace(' ', r'\040')} rw - cgroup cgroup rw,cpuacct,cpu",
        f"/other {tmp_path}/other rw - cgroup cgroup rw,cpuacct,cpu",
        f"/ {tmp_path}/other rw - cgroup cgroup rw,cpuset",
        f"{root} {tmp_path}/ram rw master:3 - cgroup cgroup rw,memory",
    ]
    groups = "4:cpuset:/\n3:cpu,cpuacct:/docker/a\n2:memory:/docker/a\n"
    write_files(tmp_path, {"cgroup": groups, "mountinfo": "".join(f"1 0 0:1 {mount}\n" for mount in mounts)})
    assert (read_cpu_quotas(tmp_path), read_memory_limits(tmp_path)) == ([3], [8192])


def test_an_allocation_above_the_memory_limit_is_rejected_with_its_hint(monkeypatch):
    monkeypatch.setattr("lasgd.runtime.limits.read_memory_limits", lambda: [10**8])
    check_memory(10**8, "the factors", "")
    with pytest.raises(OptionError) as error:
        check_memory(25 * 10**8, "the factors", t"lower {Option('factors')}")
    assert str(error.value) == "the factors need 2.5 GB, but this process may use 0.1 GB; lower factors="
    assert Option("factors") in error.value.parts
