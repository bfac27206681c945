"""Model files of each format, as the first lasgd with that format wrote them, with the answers that it gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from compatibility.model_answers import collect_answers
from compatibility.pinned import find_nearest_items

import lasgd
from lasgd.models.formats.model_file import _CODECS

DIRECTORIES = {number: Path(__file__).with_name(f"format_{number}") for number in (1, 2)}
ANSWERS = {number: json.loads((path / "answers.json").read_text("utf-8")) for number, path in DIRECTORIES.items()}
FILES = [(number, name) for number, answers in ANSWERS.items() for name in answers]


def read_members(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("lasgd").tobytes()), arrays


@pytest.mark.parametrize(("number", "name"), FILES)
def test_a_file_gives_the_recorded_answers(number, name, instruction_set):
    # The similarities that were recorded with format 1 are plain cosines.
    find_similar = find_nearest_items if number == 1 else lasgd.Model.similar_items
    answers, recorded = collect_answers(lasgd.load(DIRECTORIES[number] / name), find_similar), ANSWERS[number][name]
    assert answers == {query: pytest.approx(expected, abs=2e-5) for query, expected in recorded.items()}


@pytest.mark.parametrize(("number", "name"), FILES)
def test_saving_a_file_again_loses_nothing(number, name, tmp_path):
    lasgd.load(DIRECTORIES[number] / name).save(tmp_path / name)
    expected_header, expected_arrays = read_members(DIRECTORIES[number] / name)
    header, arrays = read_members(tmp_path / name)
    if number == 1:
        (scorer,) = header.pop("scorers")
        header |= scorer
        expected_header |= {"format": 2, "type": "factors", "has_training_degrees": name != "from_libmf.npz"}
    assert header == expected_header
    np.testing.assert_equal(arrays, expected_arrays)


def test_every_scorer_type_has_a_file():
    headers = (read_members(DIRECTORIES[2] / name)[0] for name in ANSWERS[2])
    assert {scorer["type"] for header in headers for scorer in header["scorers"]} == set(_CODECS)


@pytest.mark.parametrize("name", ANSWERS[1])
def test_a_format_1_file_has_its_similarities_shrunk_unless_it_was_imported(name):
    model = lasgd.load(DIRECTORIES[1] / name)
    similarity, cosine = model.similar_items(model.item_ids[0], 1)[1][0], ANSWERS[1][name]["similar items"][4]
    assert similarity == pytest.approx(cosine, abs=2e-5) if name == "from_libmf.npz" else similarity < 0.9 * cosine
