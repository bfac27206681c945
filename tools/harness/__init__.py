"""The code that all tools share: command-line arguments, input data, timing, statistics, memory use and reports."""

from pathlib import Path

TOOLS_DIRECTORY = Path(__file__).resolve().parents[1]
