"""`lasgd convert`: converts a model to or from LIBMF's format."""

from argparse import Namespace

from lasgd.cli.console import print_note
from lasgd.cli.inputs import check_output
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.formats.libmf import LIBMF_FILE
from lasgd.models.formats.model_file import MODEL_FILE, is_model_file
from lasgd.models.model import load, load_libmf


def run_command(arguments: Namespace) -> None:
    is_export = is_model_file(arguments.model)
    check_output(arguments.output, LIBMF_FILE if is_export else MODEL_FILE, arguments)
    if is_export:
        model = load(arguments.model)
        model.save_libmf(arguments.output, by_position=arguments.by_position)
        if not isinstance(model._contents.ranking_scorer, FactorScorer):
            print_note("LIBMF's format holds only factors, so the converted model gives other lists")
    else:
        load_libmf(arguments.model).save(arguments.output)
