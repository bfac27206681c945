"""Lets `python -m lasgd` run the command line."""

import sys

from lasgd.cli import run_process

sys.exit(run_process())
