"""`lasgd add`: folds users or items into a model."""

from argparse import Namespace

import numpy as np

from lasgd.cli.console import print_note
from lasgd.cli.inputs import check_output, read_model_input
from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.models.fold_in import fold_in
from lasgd.models.formats.model_file import MODEL_FILE, read_model
from lasgd.models.model import Model


def run_command(arguments: Namespace) -> None:
    check_output(arguments.output, MODEL_FILE, arguments)
    model, axis = read_model(arguments.model), ITEM_AXIS if arguments.items else USER_AXIS
    ratings = read_model_input(arguments, model)
    old_count = np.count_nonzero(model.vocabularies[axis].degrees)
    # Rebinding frees the old model before the file is written.
    model = fold_in(model, ratings, axis)
    Model(model).save(arguments.output)
    vocabulary = model.vocabularies[axis]
    count = np.count_nonzero(vocabulary.degrees)
    print_note(f"the model now knows {count:,} {vocabulary.name}s, {count - old_count:,} more than before")
