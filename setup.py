"""Compiles the Cython modules. Those that use the vector primitives are compiled once per instruction set."""

import os
import platform
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# -ffp-contract=off allows only explicit fused multiply-adds, so that every path through a kernel rounds identically.
COMPILE_FLAGS = ["-O3", "-g0", "-fopenmp", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]
LINK_FLAGS = ["-fopenmp"]
# A slow build for the tests, with bounds checks and AddressSanitizer; .ci/run shows how to run them on it.
CHECKED = os.environ.get("LASGD_CHECKED") == "1"
if CHECKED:
    COMPILE_FLAGS += ["-O1", "-g1", "-fsanitize=address", "-fno-omit-frame-pointer"]
    LINK_FLAGS += ["-fsanitize=address"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": CHECKED,
    "cdivision": True,
    "annotation_typing": False,
    "auto_pickle": False,
}
CYTHON_SUPPORT = "lasgd.runtime._cython_support"


def create_extension(source: Path, suffix: str = "", flags: list[str] | None = None) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts) + suffix,
        [str(source)],
        include_dirs=["lasgd/runtime/native"],
        depends=["lasgd/runtime/native/simd.h"],
        extra_compile_args=COMPILE_FLAGS + (flags or []),
        extra_link_args=LINK_FLAGS,
    )


def cythonize_extensions(extensions: list[Extension], build_name: str) -> list[Extension]:
    c_extensions: list[Extension] = cythonize(
        extensions,
        build_dir=f"build/{'checked-' * CHECKED}{build_name}",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=CYTHON_SUPPORT,
    )
    return c_extensions


sources = sorted(Path("lasgd").rglob("*.pyx"))
vector_sources = [source for source in sources if re.search(r"\.(simd|uniform) cimport", source.read_text("utf-8"))]
support = Extension(CYTHON_SUPPORT, [], extra_compile_args=["-O2", "-g0"])
portable_extensions = [create_extension(source) for source in sources if source not in vector_sources]
modules = cythonize_extensions([support, *portable_extensions], "portable")
for name, flags in INSTRUCTION_SETS.items():
    modules += cythonize_extensions([create_extension(source, f"_{name}", flags) for source in vector_sources], name)

setup(ext_modules=modules, options={"build_ext": {"parallel": str(os.cpu_count() or 1)}})
