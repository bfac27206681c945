"""Writes a tool's result tables as text, JSON and plots."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info
lazy from matplotlib.figure import Figure

from lasgd.models.history import get_image_type
from lasgd.runtime.file_types import FileType
from lasgd.runtime.files import check_writable, open_atomic
from lasgd.runtime.kernels import get_instruction_set

type Row = dict[str, Any]

_REPORT_FILE = FileType.from_signature("a JSON report of a lasgd tool", rb'\{\s*"machine": ".*"tables": ')
_LINE_WIDTH = 120


def check_output_paths(arguments: argparse.Namespace) -> None:
    """Raise if the `--json` or `--plot` file could not or must not be written, before any time is spent measuring."""
    if arguments.json is not None:
        check_writable(arguments.json, _REPORT_FILE)
    if arguments.plot is not None:
        check_writable(arguments.plot, get_image_type(arguments.plot))


@dataclass
class Report:
    """Prints each table when it is added, and rewrites the `--json` file with all tables so far."""

    arguments: argparse.Namespace
    tables: dict[str, list[Row]] = field(default_factory=dict)
    details: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        self.machine = f"{match[1] if match else 'unknown'}, {get_instruction_set()}, {self.arguments.threads} threads"
        # OPENBLAS_CORETYPE can restrict the peers to an older instruction set than the one that lasgd uses.
        architectures = {library["architecture"] for library in threadpool_info() if "architecture" in library}
        self.machine += "".join(f", BLAS for {architecture}" for architecture in sorted(architectures))
        print(self.machine)

    def add_table(self, title: str, rows: list[Row], **details: object) -> None:
        """Print `rows` as a Markdown table. `details` are too long to print, and are written to the JSON file only."""
        self.tables[title] = rows
        self.details |= details
        column_names = list(dict.fromkeys(name for row in rows for name in row))
        lines = [column_names, *([format_cell(row.get(name)) for name in column_names] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        print(f"\n{title}\n")
        for line in lines:
            print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
        self._flush_output()

    def add_legend(self, descriptions: Mapping[str, str]) -> None:
        """Print the description of each column of the last table."""
        print()
        _print_list(f"{column_name}: {description}" for column_name, description in descriptions.items())

    def add_conclusions(self, conclusions: list[str]) -> None:
        """Print `conclusions`, and add them to the JSON file."""
        self.details["conclusions"] = conclusions
        print("\nWhat this run shows on this machine\n")
        _print_list(conclusions)
        self._flush_output()

    def _flush_output(self) -> None:
        print(end="", flush=True)
        if self.arguments.json is not None:
            content = {"machine": self.machine, "tables": self.tables, **self.details}
            with open_atomic(self.arguments.json, _REPORT_FILE) as stream:
                stream.write(json.dumps(content, indent=1).encode())

    @contextmanager
    def open_figure(self, panel_count: int, column_count: int = 3) -> Iterator[list[Any]]:
        """Yield `panel_count` Matplotlib axes, and save their figure to the `--plot` file on exit."""
        column_count = min(panel_count, column_count)
        row_count = -(-panel_count // column_count)
        figure = Figure(figsize=(5.5 * column_count, 4.2 * row_count), layout="constrained")
        yield [figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)]
        path = self.arguments.plot
        with open_atomic(path, get_image_type(path)) as stream:
            figure.savefig(stream, format=path.suffix[1:], dpi=110)

    def plot_bars(self, title: str, label_columns: Sequence[str], value_columns: Sequence[str]) -> None:
        """Plot `value_columns` of the table named `title` as a bar chart, if `--plot` is set."""
        if self.arguments.plot is None:
            return
        rows = self.tables[title]
        with self.open_figure(1) as (axes,):
            series = {name: [row.get(name) or 0 for row in rows] for name in value_columns}
            draw_bars(axes, [", ".join(str(row[name]) for name in label_columns) for row in rows], series)
            axes.set_xlabel(title, wrap=True)


def _print_list(items: Iterable[str]) -> None:
    for item in items:
        print(textwrap.fill(item, _LINE_WIDTH, initial_indent="- ", subsequent_indent="  "))


def draw_bars(axes: Any, labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> None:
    height = 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        axes.barh(np.arange(len(labels)) + index * height, values, height, label=name)
    axes.set_yticks(np.arange(len(labels)) + 0.4 - height / 2, labels)
    axes.invert_yaxis()
    axes.legend()


def format_cell(value: object) -> str:
    """Format a table cell. A float keeps at least three significant digits, and None is blank."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.4f}" if 0.01 <= abs(value) < 2 else f"{value:#.3g}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
