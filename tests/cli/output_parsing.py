"""Parses what the commands print."""

import re


def parse_fields(output):
    """The lines that hold a name and a value, which are separated by at least two spaces."""
    return dict(re.findall(r"^(\S.*?) {2,}(.*)$", output, re.MULTILINE))


def parse_number(output, name):
    return float(parse_fields(output)[name])


def parse_rows(output):
    return [tuple(line.split(",")) for line in output.splitlines()]
