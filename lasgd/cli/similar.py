"""`lasgd similar`: writes the nearest neighbors of items or of users."""

from argparse import Namespace
from functools import partial

from lasgd.cli.lists import get_query_ids, write_lists
from lasgd.cli.output import check_results_output
from lasgd.data.axes import ITEM_AXIS, USER_AXIS
from lasgd.models.formats.model_file import read_model
from lasgd.retrieval.batch import QueryBatch


def run_command(arguments: Namespace) -> None:
    check_results_output(arguments)
    model, axis = read_model(arguments.model), USER_AXIS if arguments.users else ITEM_AXIS
    vocabulary = model.vocabularies[axis]
    ids = get_query_ids(arguments, vocabulary)
    batch = QueryBatch(vocabulary.find_known(ids), arguments.n, vocabulary.degrees)
    column_names = [vocabulary.name, "rank", f"similar_{vocabulary.name}", "cosine"]
    write_lists(ids, batch, partial(model.ranking_scorer.find_similar, axis), vocabulary, column_names, arguments)
