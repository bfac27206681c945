"""Selects the methods of `lasgd fit`, and creates their trainers from its flags."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from lasgd.cli.inputs import FEEDBACK_BY_VALUES
from lasgd.cli.parser import AUTO_METHOD, get_trainer_option_names
from lasgd.data.feedback import Feedback
from lasgd.layout import Layout
from lasgd.registry import TRAINERS
from lasgd.training.trainer import Trainer

# The first method predicts, and the last one ranks.
type Methods = tuple[str, ...]

_PREDICTOR, _RANKER = "sgd", "recommender"
# Any other option that two trainers share goes to the first one only.
_BROADCAST_OPTIONS = ("seed", "threads")


def select_methods(arguments: Namespace) -> dict[Feedback, Methods]:
    """The methods for ratings and for events, as the type of the data is known only after it is read."""
    names = list(_get_given_options(arguments))
    if arguments.method != AUTO_METHOD or arguments.mpi:
        method = _PREDICTOR if arguments.method == AUTO_METHOD else arguments.method
        if unsupported := [name for name in names if name not in _list_options(method)]:
            raise ValueError(f"{_format_flag(unsupported[0])} does not apply to --method {method}")
        return dict.fromkeys(Feedback, (method,))
    if _list_options(_RANKER).issuperset(names):
        return {Feedback.EXPLICIT: (_PREDICTOR, _RANKER), Feedback.IMPLICIT: (_RANKER,)}
    candidates = [method for method in TRAINERS if _list_options(method).issuperset(names)]
    if not candidates:
        raise ValueError(_describe_conflict(names))
    return {
        feedback: (next((method for method in candidates if TRAINERS[method]()._feedback is feedback), candidates[0]),)
        for feedback in Feedback
    }


def check_options(selection: dict[Feedback, Methods], arguments: Namespace) -> None:
    """Raises for a value that is invalid for any type of data, so that reading a large file is not wasted."""
    try:
        create_trainers(selection[Feedback.IMPLICIT], arguments)
    except ValueError:
        create_trainers(selection[Feedback.EXPLICIT], arguments)


def get_required_feedback(selection: dict[Feedback, Methods], arguments: Namespace) -> Feedback | None:
    """How to read the values, or None if the file decides."""
    method, *other_methods = {methods[0] for methods in selection.values()}
    if other_methods or "values" in _list_options(method):
        return FEEDBACK_BY_VALUES.get(arguments.values)
    return TRAINERS[method]()._feedback


def create_trainers(methods: Methods, arguments: Namespace) -> list[Trainer]:
    remaining, trainers = _get_given_options(arguments), []
    for method in methods:
        settings = {name: value for name, value in remaining.items() if name in _list_options(method)}
        remaining = {name: remaining[name] for name in remaining if name not in settings or name in _BROADCAST_OPTIONS}
        trainers.append(_create_trainer(TRAINERS[method](), settings))
    return trainers


def describe_selection(methods: Methods, arguments: Namespace) -> str:
    """What `--method auto` selected, and why."""
    if flags := [_format_flag(name) for name in _get_given_options(arguments) if name not in _list_options(_RANKER)]:
        return f"using --method {methods[0]} because of {' and '.join(flags)}"
    if len(methods) == 1:
        return f"using {_RANKER}, which ranks items and predicts no ratings"
    return f"using {_PREDICTOR} for predictions and {_RANKER} for lists"


def _describe_conflict(names: list[str]) -> str:
    methods_by_name = {name: [method for method in TRAINERS if name in _list_options(method)] for name in names}
    return "no method takes all of these flags: " + "; ".join(
        f"{_format_flag(name)} needs --method {' or '.join(methods)}"
        for name, methods in methods_by_name.items()
        if len(methods) < len(TRAINERS)
    )


def _get_given_options(arguments: Namespace) -> dict[str, Any]:
    names = "threads", "no_seen", *get_trainer_option_names(arguments.parser)
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _list_options(method: str) -> set[str]:
    trainer_type = TRAINERS[method]()
    names = {field.name for field in fields(trainer_type)}
    if "layout" in names:
        names |= {field.name for field in fields(Layout)}
    if hasattr(trainer_type, "textbook"):
        names.add("textbook")
    if not trainer_type._requires_seen_items:
        names.add("no_seen")
    return names


def _create_trainer(trainer_type: Any, settings: dict[str, Any]) -> Trainer:
    settings.pop("no_seen", None)
    create = trainer_type.textbook if settings.pop("textbook", False) else trainer_type
    layout_settings = {field.name: settings.pop(field.name) for field in fields(Layout) if field.name in settings}
    trainer = create(**settings)
    result: Trainer = (
        replace(trainer, layout=replace(trainer.layout, **layout_settings)) if layout_settings else trainer
    )
    return result


def _format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
