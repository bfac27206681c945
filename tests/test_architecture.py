"""The rules of docs/architecture.md: layers, package sizes and stubs."""

import re
from importlib import import_module

import pytest
from support import ROOT

from lasgd.runtime.kernels import import_kernel

LAYERS = ["runtime", "data", "io", "datasets", "layout", "solve", "retrieval", "neighbors", "evaluation", "models"]
LAYERS += ["training", "sgd", "als", "item_item", "recommender", "registry", "mpi", "sklearn", "cli", "__main__"]
PACKAGE = ROOT / "lasgd"
SOURCES = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd", ".pyi")]


def get_layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_the_layers_before_it(layer):
    text = "".join(path.read_text("utf-8") for path in SOURCES if get_layer(path) == layer)
    imported = set(re.findall(r"^ *(?:lazy )?(?:from|import) lasgd\.(\w+)", text, re.MULTILINE))
    assert text
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_source_file_is_in_a_layer():
    assert set(map(get_layer, SOURCES)) == {*LAYERS, "__init__"}


@pytest.mark.parametrize("directory", sorted({path.parent for path in SOURCES}), ids=lambda path: path.name)
def test_a_package_has_at_most_20_modules(directory):
    assert len({path.stem.lstrip("_") for path in SOURCES if path.parent == directory}) <= 20


def test_the_test_directories_mirror_the_package():
    def list_directories(root, pattern):
        return {path.parent.relative_to(root) for path in root.rglob(pattern)}

    tested = list_directories(ROOT / "tests", "test_*.py")
    packages = list_directories(PACKAGE, "__init__.py")
    assert {path.parts[:1] for path in packages} <= {path.parts[:1] for path in tested}
    assert {path.parts[0] for path in tested - packages} == {"compatibility", "tools"}


@pytest.mark.parametrize("source", sorted(PACKAGE.rglob("*.pyx")), ids=lambda path: path.name)
def test_each_kernel_has_a_stub_with_its_names(source):
    name, text = ".".join(source.relative_to(ROOT).with_suffix("").parts), source.read_text("utf-8")
    is_vectorized = re.search(r"\.(simd|uniform) cimport", text)
    module = import_kernel(name, "baseline") if is_vectorized else import_module(name)
    declared = re.findall(r"^(?:def |class )?(\w+)[(:]", source.with_suffix(".pyi").read_text("utf-8"), re.MULTILINE)
    imported = re.findall(r"\bimport (?:\w+ as )?(\w+)", text)
    assert set(declared) == {name for name in vars(module) if not name.startswith("_")} - set(imported)
