"""Errors and warnings that carry options as data."""

import pickle

import pytest

import lasgd
from lasgd.runtime.messages import Option, OptionError, OptionTypeError, OptionWarning, render_message, warn_caller


def format_flag(option):
    return f"--{option.name}"


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("sep"), "sep="),
        (Option("header", False), "header=False"),
        (Option("solver", "cg"), "solver='cg'"),
        (Option("factors", bare=True), "factors"),
    ],
)
def test_an_option_renders_as_a_keyword_argument_or_with_a_formatter(option, expected):
    error = OptionError(t"set {option}")
    assert (str(error), render_message(error, format_flag)) == (f"set {expected}", f"set --{option.name}")


def test_other_values_keep_their_conversion_and_format_and_are_never_rewritten():
    error = OptionError(t"{12345:,} values of {'sep='!r}, {[1, 2]}")
    assert str(error) == render_message(error, format_flag) == "12,345 values of 'sep=', [1, 2]"


def test_a_list_of_options_is_joined_with_and():
    assert (
        render_message(OptionError(t"set {[Option('user'), Option('item')]}"), format_flag) == "set --user and --item"
    )


def test_options_survive_in_nested_templates_and_errors():
    hint = t"set {Option('sep')}"
    cause = OptionTypeError(t"one column; {hint}")
    assert render_message(OptionError(t"a.csv: {cause}"), format_flag) == "a.csv: one column; set --sep"


@pytest.mark.parametrize(
    ("message_type", "base_type"),
    [(OptionError, ValueError), (OptionTypeError, TypeError), (OptionWarning, UserWarning)],
)
def test_pickling_preserves_the_type_and_the_options(message_type, base_type):
    message = pickle.loads(pickle.dumps(message_type(t"set {Option('header', False)}")))
    assert type(message) is message_type
    assert isinstance(message, base_type)
    assert (str(message), render_message(message, format_flag)) == ("set header=False", "set --header")


def test_a_warning_points_at_the_caller_outside_the_package():
    with pytest.warns(OptionWarning) as warnings:
        warn_caller(t"set {Option('sep')}")
    assert [(warning.filename, render_message(warning.message, format_flag)) for warning in warnings] == [
        (__file__, "set --sep")
    ]


def test_control_characters_are_escaped_once_and_other_text_is_kept():
    cause = OptionError(t"{'\x1b[2J \x9b \u202e \r\n \udcff é漢'}")
    assert str(OptionError(t"a: {cause}")) == r"a: \x1b[2J \x9b \u202e \r\n \udcff é漢"


@pytest.mark.parametrize(
    "call",
    [
        lambda model, name: model.similar_items(name),
        lambda model, name: model.with_users(lasgd.Ratings([name], ["a"], [3])),
        lambda model, name: model.history.plot(name),
        lambda model, name: lasgd.Ratings([name, name], [1, 1], [2, 3], duplicates="error"),
        lambda model, name: lasgd.read_ratings(name),
        lambda model, name: lasgd.read_ratings([name, name]),
        lambda model, name: lasgd.load(name),
        lambda model, name: lasgd.load_libmf(name),
    ],
)
def test_an_error_of_the_api_escapes_ids_and_paths(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / (name := "\x1b[2J")).write_text(name)
    model = lasgd.SGD(epochs=1).fit(lasgd.Ratings([name, name, "bob", "bob"], ["a", "b", "a", "b"], [1, 2, 3, 5]))
    with pytest.raises(ValueError, match=r"\\x1b\[2J") as error:
        call(model, name)
    assert str(error.value).isprintable()
