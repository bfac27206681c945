"""`lasgd recommend`: writes each user's top items."""

from argparse import Namespace

import numpy as np
import pyarrow as pa

from lasgd.cli.console import print_note
from lasgd.cli.lists import get_query_ids, write_lists
from lasgd.cli.output import check_results_output
from lasgd.models.formats.model_file import read_model
from lasgd.models.vocabulary import Vocabulary
lazy from lasgd.io.id_list import read_id_list


def run_command(arguments: Namespace) -> None:
    check_results_output(arguments)
    model = read_model(arguments.model)
    users = get_query_ids(arguments, model.users)
    rows = model.users.find_indices(users)
    if unknown_count := np.count_nonzero(rows < 0):
        print_note(f"the model does not know {unknown_count:,} of {len(rows):,} users, who get the list for a new user")
    allow, exclude = (_read_item_list(path, model.items) for path in (arguments.allow, arguments.exclude))
    batch = model.create_batch(rows, arguments.n, allow, exclude, arguments.include_seen)
    column_names = ["user", "rank", "item", "score"]
    write_lists(users, batch, model.ranking_scorer.find_top_k, model.items, column_names, arguments)


def _read_item_list(path: str | None, vocabulary: Vocabulary) -> pa.ChunkedArray | None:
    if path is None:
        return None
    items = read_id_list(path)
    unknown = np.flatnonzero(vocabulary.find_indices(items) < 0)
    if 0 < len(unknown) == len(items):
        raise ValueError(f"the model knows no item in {path}, such as {items[0].as_py()!r}; put one id on each line")
    if len(unknown):
        example = items[unknown[0]].as_py()
        print_note(f"the model does not know {len(unknown):,} of the items in {path}, such as {example!r}")
    return items
