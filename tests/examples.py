"""Extracts the examples of Markdown pages, and runs them on generated files."""

import re
import shlex
from pathlib import Path

import numpy as np
from compatibility.pinned import generate_triples

from lasgd.cli import main


def extract_examples(text):
    """The Python blocks, and the shell blocks that run `lasgd`, as (language, code)."""
    blocks = re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)
    return [(language, code) for language, code in blocks if language == "python" or code.startswith("lasgd")]


def write_input_files():
    triples = np.transpose(generate_triples(300, 200, 12_000))
    np.savetxt("ratings.csv", triples, "%d,%d,%.1f", header="userId,movieId,rating", comments="")
    Path("movies.csv").write_text("movieId,title\n" + "".join(f'{item},"Film, The ({item})"\n' for item in range(200)))


def run_example(language, code):
    """Runs in the working directory. Returns the variables that a Python example defines."""
    np.random.seed(0)  # noqa: NPY002  (scikit-learn shuffles its folds with the global generator.)
    variables = {"__name__": __name__}
    if language == "python":
        exec(code, variables)
    else:
        assert {main(shlex.split(line)[1:]) for line in code.splitlines()} == {0}
    return variables


def extract_numbers(text):
    return [float(number) for number in re.findall(r"(?<![\w.])-?\d+\.?\d*(?:e-?\d+)?", text)]


def collect_results(output):
    """The numbers that an example printed, then those of the first rows of each CSV file that it wrote."""
    paths = sorted(set(Path().glob("*.csv")) - {Path("ratings.csv"), Path("movies.csv")})
    return extract_numbers(" ".join([output, *(line for path in paths for line in path.read_text().split("\n")[:6])]))
