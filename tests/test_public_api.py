"""Everything public is documented, in its docstring and in the manual."""

import inspect
import pkgutil
import re

import pytest
from support import ROOT

import lasgd

PUBLIC_NAMES = [f"lasgd:{name}" for name in lasgd.__all__ if name not in ("datasets", "layout")]
PUBLIC_NAMES += ["lasgd.datasets:twin", "lasgd.layout:simulate_memory", "lasgd.layout:HitRates", "lasgd.mpi:fit"]
PUBLIC_NAMES += ["lasgd.sgd.schedules:simulate_speedup", "lasgd.sklearn:Regressor"]
DOCS = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md") if page.stem != "architecture")
# Users receive these and never construct them, so they document attributes and not parameters.
RESULT_TYPES = {"DivergenceError", "Epoch", "Evaluation", "HitRates", "Plan", "RankingEvaluation"}


def list_own_members(cls):
    """The members without an underscore that a class, or a base class of this package, defines."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("lasgd")]
    names = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
    # scikit-learn generates these for metadata routing.
    return sorted(name for name in names if not re.fullmatch(r"_.*|set_\w+_request", name))


def check_docstring(function):
    signature, docstring = inspect.signature(function), inspect.getdoc(function)
    section = re.search(r"Parameters\n-+\n(.*?)(\n\w+\n-+\n|$)", docstring, re.DOTALL)
    entries = re.findall(r"^(\*{0,2}\w+(?:, \w+)*)( : .*)?$", section[1] if section else "", re.MULTILINE)
    types = {name.strip("*"): description for names, description in entries for name in names.split(", ")}
    for name, parameter in signature.parameters.items():
        if name != "self":
            assert name in types
            assert parameter.default is parameter.empty or "default" in types[name], name
    assert inspect.isclass(function) or signature.return_annotation is None or "Returns\n-------" in docstring


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_a_public_name_documents_its_parameters_and_members(name):
    value = pkgutil.resolve_name(name)
    if value.__name__ not in RESULT_TYPES:
        check_docstring(value)
    for member_name in list_own_members(value) if inspect.isclass(value) else ():
        member = getattr(value, member_name, None)
        if inspect.isroutine(member) and not inspect.isdatadescriptor(member):
            check_docstring(member)
        elif isinstance(member, property):
            assert inspect.getdoc(member)
        else:
            docstrings = "\n".join(inspect.getdoc(base) or "" for base in value.__mro__)
            assert re.search(rf"^(\w+, )*{member_name}(, \w+)* : ", docstrings, re.MULTILINE), member_name


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_the_manual_mentions_every_public_name(name):
    value = pkgutil.resolve_name(name)
    names = [value.__name__, *(list_own_members(value) if inspect.isclass(value) else ())]
    assert [name for name in names if not re.search(rf"[`.(] ?{name}\b|, {name}=", DOCS)] == []


def test_instances_have_no_undocumented_public_attributes(ratings, model):
    for instance in (ratings, model, lasgd.SGD().plan(ratings), model.history):
        public_names = {name for name in vars(instance) if not name.startswith("_")}
        assert public_names <= set(list_own_members(type(instance)))
