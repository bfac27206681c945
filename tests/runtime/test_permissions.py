"""The permissions that an output inherits from its inputs."""

import os
import stat
import struct

import pytest

from lasgd.runtime.permissions import compute_permission_mask, inherit_permissions


def create_file(path, mode):
    path.touch()
    path.chmod(mode)
    return path


def compute_mode(directory, *inputs):
    with inherit_permissions(inputs):
        return compute_permission_mask(directory) & 0o666


def test_the_mask_is_the_intersection_of_the_inputs_and_ends_with_the_block(tmp_path):
    inputs = create_file(tmp_path / "a", 0o664), create_file(tmp_path / "b", 0o646), tmp_path / "missing"
    assert (compute_mode(tmp_path, *inputs), compute_permission_mask(tmp_path)) == (0o644, 0o777)


@pytest.mark.parametrize(("directory_mode", "file_mode"), [(0o755, 0o640), (0o750, 0o644)])
def test_a_directory_and_the_files_below_it_are_inputs(tmp_path, directory_mode, file_mode):
    (directory := tmp_path / "table").mkdir()
    directory.chmod(directory_mode)
    create_file(directory / "part", file_mode)
    assert compute_mode(tmp_path, directory) == 0o640


@pytest.mark.parametrize(("mode", "expected"), [(0o640, 0o600), (0o604, 0o600), (0o664, 0o644)])
def test_another_group_gains_no_access(tmp_path, monkeypatch, mode, expected):
    path = create_file(tmp_path / "input", mode)
    monkeypatch.setattr(os, "getegid", lambda: path.stat().st_gid + 1)
    assert compute_mode(tmp_path, path) == expected
    tmp_path.chmod(0o700 | stat.S_ISGID)
    assert compute_mode(tmp_path, path) == mode


def test_the_mask_of_an_access_control_list_is_not_granted_to_the_group(tmp_path):
    path = create_file(tmp_path / "input", 0o600)
    # The owner, user 12345, the group, the mask and the others, each as a tag, permissions and an id.
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    try:
        os.setxattr(
            path, "system.posix_acl_access", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        )
    except OSError:
        pytest.skip("this file system has no access control lists")
    assert (stat.S_IMODE(path.stat().st_mode), compute_mode(tmp_path, path)) == (0o640, 0o600)
