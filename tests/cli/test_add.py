from pathlib import Path

import pytest
from support import get_parameter_bytes

import lasgd


@pytest.mark.parametrize(
    ("rows", "flags", "axis_name"), [("new,1,5\nnew,2,1\n", "", "user"), ("1,new,5\n2,new,1\n", "--items", "item")]
)
def test_ids_are_folded_in_as_in_python(run_command, model, rows, flags, axis_name):
    Path("new.csv").write_text(f"user,item,rating\n{rows}")
    notes = run_command(f"add model.npz new.csv -o extended.npz {flags}").err
    expected = getattr(model, f"with_{axis_name}s")(lasgd.read_ratings("new.csv"))
    assert get_parameter_bytes(lasgd.load("extended.npz")) == get_parameter_bytes(expected)
    assert f"{len(getattr(expected, f'{axis_name}_ids'))} {axis_name}s, 1 more" in notes
