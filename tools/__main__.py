"""Runs one tool by its module name: `python tools benchmarks.sgd --quick`.

Python puts this directory on `sys.path`, as it does for the scripts in it, so every tool imports `harness`, `peers`,
`benchmarks` and `thesis` as top-level packages.
"""

import sys
from importlib import import_module
from pathlib import Path


def find_tool_names() -> list[str]:
    """Return the name of each module in `benchmarks` and `thesis` that defines `main`."""
    return [
        f"{package}.{path.stem}"
        for package in ("benchmarks", "thesis")
        for path in sorted(Path(__file__).with_name(package).glob("*.py"))
        if "\ndef main(" in path.read_text()
    ]


def main() -> None:
    tool_names = find_tool_names()
    usage = "\n  ".join(
        ["usage: python tools TOOL [OPTION ...]\n\nEach tool takes --help. The tools are:", *tool_names]
    )
    match sys.argv[1:]:
        case [] | ["-h" | "--help", *_]:
            print(usage)
        case [name, *_] if name in tool_names:
            # The tool parses the remaining arguments, and shows sys.argv[0] in its usage message.
            sys.argv[:2] = [f"{sys.argv[0]} {name}"]
            import_module(name).main()
        case [name, *_]:
            raise SystemExit(f"unknown tool {name!r}\n{usage}")


if __name__ == "__main__":
    main()
