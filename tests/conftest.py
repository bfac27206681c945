import ctypes
import mmap
import os
import weakref
from pathlib import Path

import pytest
from hypothesis import settings
from support import TRAINERS, generate_triples

import lasgd
from lasgd.layout import memory
from lasgd.runtime._machine import get_supported_instruction_sets
from lasgd.runtime.kernels import use_instruction_set

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def map_observable_memory():
    """AddressSanitizer does not see past the end of a mapping, so under it small ones come from the heap.

    Gives the function that maps them otherwise.
    """
    libc, mapped = ctypes.CDLL(None), memory._map_anonymous
    libc.memalign.restype = ctypes.c_void_p

    def allocate(size):
        if size >= memory.HUGE_PAGE_BYTES:
            return mapped(size)
        address = ctypes.c_void_p(libc.memalign(mmap.PAGESIZE, size))
        block = (ctypes.c_char * size).from_address(ctypes.memset(address, 0, size))
        weakref.finalize(block, libc.free, address)
        return block

    with pytest.MonkeyPatch.context() as patch:
        if hasattr(libc, "__asan_init"):
            patch.setattr(memory, "_map_anonymous", allocate)
            # The padding that aligns a small array would hide an overrun too.
            patch.setattr(memory, "_MIN_MAPPED_BYTES", 1)
        yield mapped


@pytest.fixture(scope="session")
def ratings():
    return lasgd.Ratings(*generate_triples())


@pytest.fixture(scope="session")
def model(ratings):
    return lasgd.SGD(factors=10).fit(ratings)


@pytest.fixture(scope="session")
def real_data():
    if "LASGD_DATA" not in os.environ:
        pytest.skip("LASGD_DATA does not name a directory with the public rating sets")
    return Path(os.environ["LASGD_DATA"])


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    """Runs a test on the kernels of each instruction set."""
    if request.param not in get_supported_instruction_sets():
        pytest.skip(f"this processor does not run {request.param}")
    with use_instruction_set(request.param):
        yield request.param


@pytest.fixture(scope="session", params=TRAINERS)
def create_trainer(request):
    """Runs a test on each entry of `TRAINERS`. Its keyword arguments override the entry's options."""
    return TRAINERS[request.param]
