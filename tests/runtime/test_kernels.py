"""Selecting the instruction set."""

import sys
from concurrent.futures import ThreadPoolExecutor

from support import run_python

from lasgd.runtime.kernels import KernelModule, get_instruction_set, use_instruction_set


def test_the_environment_selects_the_instruction_set():
    assert "baseline (of" in run_python("-m", "lasgd", "info", LASGD_KERNEL="baseline").stdout
    assert "LASGD_KERNEL is 'mmx'" in run_python("-m", "lasgd", "demo", check=False, LASGD_KERNEL="mmx").stderr


def test_a_kernel_module_forwards_to_the_build_for_the_current_instruction_set(instruction_set, monkeypatch):
    monkeypatch.setitem(sys.modules, f"example_kernel_{instruction_set}", type(sys)(instruction_set))
    assert KernelModule("example_kernel").__name__ == instruction_set


def test_an_override_applies_only_to_its_thread_and_its_block():
    default = get_instruction_set()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(get_instruction_set).result()
        with use_instruction_set("example"):
            assert (get_instruction_set(), pool.submit(get_instruction_set).result()) == ("example", default)
    assert get_instruction_set() == default
