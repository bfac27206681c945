import pytest
from cli.output_parsing import parse_fields

import lasgd
from lasgd.runtime.kernels import get_instruction_set
from lasgd.runtime.threads import get_default_thread_count


@pytest.mark.parametrize(
    ("trainer", "expected"),
    [
        (lasgd.SGD.textbook(seed=4), {"method": "sgd, textbook rule", "factors": "16", "epochs": "20", "seed": "4"}),
        (lasgd.ALS(), {"method": "als, default rule", "factors": "32", "epochs": "15", "seed": "0"}),
        (lasgd.ImplicitALS(), {"method": "implicit", "factors": "64", "epochs": "10", "seed": "0"}),
    ],
)
def test_it_describes_a_model(run_command, trainer, expected):
    trainer.fit(lasgd.Ratings([1, 1, 2], [1, 2, 3], [1, 2, 5])).save("model.npz")
    expected = expected | {"users": "2", "items": "3", "ratings": "3, from 1 to 5"}
    assert expected.items() <= parse_fields(run_command("info model.npz").out).items()


def test_it_describes_a_file_of_ratings(run_command, ratings):
    fields = parse_fields(run_command("info ratings.csv").out)
    assert fields["ratings"] == "9,000"
    assert tuple(int(fields[name].split(",")[0]) for name in ("users", "items")) == ratings.shape


def test_it_describes_the_machine(run_command):
    fields = parse_fields(run_command("info").out)
    assert list(fields) == ["version", "kernel", "threads", "NUMA nodes", "pinning"]
    assert (fields["version"], fields["kernel"].split()[0]) == (lasgd.__version__, get_instruction_set())
    assert int(fields["threads"]) == get_default_thread_count()
