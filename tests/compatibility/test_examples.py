"""The examples in the manual of release 0.1.0 run unchanged, and give the results that they gave there."""

import json
from pathlib import Path

import pytest
from examples import collect_results, run_example, write_input_files

from lasgd.runtime.kernels import use_instruction_set

EXAMPLES = json.loads(Path(__file__).with_name("examples.json").read_text("utf-8"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["page"])
def test_a_released_example_gives_the_recorded_results(example, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_input_files()
    with use_instruction_set("baseline"):
        run_example(example["language"], "\n".join(example["lines"]))
    assert sorted(path.name for path in tmp_path.iterdir()) == example["files"]
    assert collect_results(capfd.readouterr().out) == pytest.approx(example["numbers"], rel=1e-3, abs=1e-4)
