import re
import shlex
import sys
from argparse import ArgumentParser
from importlib import import_module

import pytest
from support import ROOT, run_python

DOCUMENTED_COMMANDS = sorted(
    {
        command
        for page in ROOT.glob("docs/*.md")
        for command in re.findall(r"`(?:\w+=\w+ )?python tools[ /]([a-z][^`]*)`", page.read_text("utf-8"))
    }
)


def test_the_usage_lists_the_tools_and_omits_their_support_modules():
    names = set(re.findall(r"^  (\S+)$", run_python(ROOT / "tools").stdout, re.MULTILINE))
    assert {"benchmarks.sgd", "benchmarks.features", "thesis.degrees"} <= names
    assert not {"thesis.settings", "benchmarks.internals", "benchmarks.__init__"} & names


def test_an_unknown_tool_is_an_error_that_lists_the_tools():
    process = run_python(ROOT / "tools", "sgd_bench", check=False)
    assert process.returncode == 1
    assert process.stderr.startswith("unknown tool 'sgd_bench'\nusage: python tools TOOL")
    assert "\n  benchmarks.sgd\n" in process.stderr


def test_the_help_of_a_tool_shows_its_command():
    assert "tools thesis.degrees" in run_python(ROOT / "tools", "thesis.degrees", "--help").stdout.splitlines()[0]


@pytest.mark.parametrize("command", DOCUMENTED_COMMANDS)
def test_a_documented_command_has_only_arguments_that_its_tool_accepts(command, monkeypatch):
    class ArgumentsParsedError(Exception):
        pass

    def parse_and_stop(parser):
        raise ArgumentsParsedError(parser.parse_known_args()[1])

    name, *arguments = shlex.split(command)
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    monkeypatch.setattr(ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(ArgumentsParsedError) as error:
        import_module(name.removesuffix(".py")).main()
    assert error.value.args == ([],)
