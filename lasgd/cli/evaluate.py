"""`lasgd evaluate`: reports a model's metrics on a test file."""

from argparse import Namespace

from lasgd.cli.console import print_fields
from lasgd.cli.inputs import read_model_input
from lasgd.data.ratings import Ratings
from lasgd.models.model import Model, load

_DEFAULT_LIST_LENGTH = 20


def run_command(arguments: Namespace) -> None:
    model = load(arguments.model)
    test = read_model_input(arguments, model._contents)
    print_fields(format_metrics(model, test, arguments))


def format_metrics(model: Model, test: Ratings, arguments: Namespace) -> dict[str, str]:
    """Rating errors if the model and `test` have ratings; ranking metrics otherwise, or if `arguments` ask for them.

    A model with a separate ranking scorer gets both, unless it was trained on every test pair.
    """
    metrics, notes, needs_ranking = {}, {}, True
    if test.has_values and not (test._has_event_weights or model.is_implicit):
        errors = model.evaluate(test)
        metrics = {"test RMSE": f"{errors.rmse:.6g}", "test MAE": f"{errors.mae:.6g}"}
        unknown_share = errors.unknown_share
        if seen_count := int(model._contents.compute_seen_mask(test).sum()):
            notes["trained on"] = f"{seen_count:,} of the {len(test):,} pairs in the test RMSE and MAE"
        needs_ranking = len(model._contents.scorers) > 1 and seen_count < len(test)
    if needs_ranking or arguments.n is not None or arguments.min_value is not None:
        ranking = model.evaluate_ranking(test, arguments.n or _DEFAULT_LIST_LENGTH, min_value=arguments.min_value)
        unknown_share = unknown_share if metrics else ranking.unknown_share
        for name in ("recall", "precision", "NDCG", "MAP"):
            metrics[f"{name}@{ranking.n}"] = f"{getattr(ranking, name.lower()):.6g}"
        if ranking.seen_count:
            notes["left out"] = f"{ranking.seen_count:,} relevant test pairs that are in the training data"
    return metrics | {"unknown ids": f"{unknown_share:.2%} of the test ratings"} | notes
