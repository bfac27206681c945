"""`lasgd predict`: predicts the rating of each pair in a file."""

from argparse import Namespace

import numpy as np

from lasgd.cli.console import print_note
from lasgd.cli.inputs import get_read_options
from lasgd.cli.output import check_results_output, write_tables
from lasgd.io.read import read_id_pairs
from lasgd.models.formats.model_file import read_model


def run_command(arguments: Namespace) -> None:
    check_results_output(arguments)
    model = read_model(arguments.model)
    users, items = read_id_pairs(arguments.file, get_read_options(arguments, model))
    rows, columns = model.users.find_indices(users), model.items.find_indices(items)
    if unknown_count := np.count_nonzero((rows < 0) | (columns < 0)):
        print_note(f"{unknown_count:,} of {len(rows):,} pairs have a user or an item that the model does not know")
    predictions = model.prediction_scorer.predict(rows, columns)
    write_tables([{"user": users, "item": items, "prediction": predictions}], arguments.output, arguments.exact)
