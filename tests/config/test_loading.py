import pytest

from gpdml import GpdmlError
from gpdml.config.loading import find_card_files, load_all_cards, load_card
from gpdml.config.promoted import PromotedTrials, get_promoted_path, read_promoted
from tests.config.cards import CARD, create_card
from tests.helpers import write_file

NETWORK = "network: net.py:Net\n"
E_PRIOR = "{<prior>, kappa: 1, delta: {centre: 0, width: 1}, eta: {centre: 0, width: 1}}"
PROTON = f"""format: 3
hadron: proton
valence: {{u: 2, d: 1}}
components: {{u_v: {{<prior>, E: {E_PRIOR}}}, d_v: {{<prior>, E: {E_PRIOR}}}}}
pdfs: [any]
""".replace("<prior>", "log_c: {centre: 0, width: 1}, log_sigma: {centre: 0, width: 1}")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("true, True, TRUE, yes, On", [True] * 5),
        ("false, False, FALSE, No, off", [False] * 5),
        ("3, +3, 3.0, 1e-3, .5", [3, 3, 3.0, 0.001, 0.5]),
        ("tanh, none, n", ["tanh", "none", "n"]),
        ("'off', 'None', '', !!str 1e3, !!str 'true'", ["off", "None", "", "1e3", "true"]),
    ],
)
def test_choice_types(text, expected):
    card = create_card(NETWORK + f"search: {{option: {{choices: [{text}]}}}}")
    assert repr(card.search.dimensions["option"].choices) == repr(expected)


def test_quoted_built_in_values_are_numbers():
    quoted = create_card("search: {width: {choices: ['8', '16']}, lambda: ['1', '2'], steps: '30'}")
    assert quoted == create_card("search: {width: {choices: [8, 16]}, lambda: [1, 2], steps: 30}")


@pytest.mark.parametrize("value", ["None", "1e3", "True", "off", "3", "", True, 3, 1e-7])
def test_promoted_value_round_trip(value):
    card = create_card(NETWORK)
    PromotedTrials(trials={0: {"option": value}}).write(get_promoted_path(card, "jam21"), "mine")
    assert repr(read_promoted(card, "jam21").trials[0].extras["option"]) == repr(value)


@pytest.mark.parametrize(
    "search, message",
    [
        *((f"option: {null}", "line 9: search.option.*a null or empty value") for null in ("None", "null", "~", "")),
        ("option: {choices: [1, 2], log: true}", "unknown key 'log'"),
        ("width: {choices: [8, 16], low: 4}", "unknown key 'low'"),
        ("width: {choices: [yes, 16]}", "valid integer"),
        ("option: '3'", "remove the quotes, or write !!str 3"),
        ("option: {choices: ['false', 'true']}", "remove the quotes, or write !!str false"),
        ("lambda_: 3", "did you mean 'lambda'"),
        ("anchors: 3", "'anchors' is reserved"),
    ],
)
def test_invalid_search(search, message):
    with pytest.raises(GpdmlError, match=message):
        create_card(NETWORK + f"search: {{{search}}}")


def test_config_choices_replace_range():
    card = load_card("quark", write_file("c.yaml", "search: {width: {choices: [8, 16]}}"), purpose="study")
    assert card.search.dimensions["width"].choices == [8, 16]


@pytest.mark.parametrize(
    "settings, recipe, message",
    [
        ("search: {width: {choices: [8, 16]}}", "tuned", "give one fixed value"),
        ("search: {width: {low: 32}}", "tuned", "give one fixed value"),
        ("search: {width: 8}", "paper", "set hyperparameters.width"),
        ("search: {steps: 8}", "paper", "set training.steps"),
        ("penalties: {regulariser: mine.py:f}", "paper", "would replace the built-in penalty 'regulariser'"),
        ("penalties: {forward_limit: mine.py:f}", "paper", "would replace the built-in penalty 'forward_limit'"),
    ],
)
def test_invalid_fit_config(settings, recipe, message):
    with pytest.raises(GpdmlError, match=message):
        load_card("quark", write_file("c.yaml", settings), recipe)


def test_positivity_is_reserved_where_built_in():
    penalties = "penalties: {positivity: mine.py:f}"
    assert create_card(penalties).all_penalties == {"positivity": "mine.py:f"}
    write_file("studies/proton.yaml", PROTON + penalties)
    with pytest.raises(GpdmlError, match="would replace the built-in penalty 'positivity'"):
        load_card("proton")


@pytest.mark.parametrize("line", ["\ufeffhadron: pion", "hadron : pion", "'hadron': pion", "hadron:\n  pion"])
def test_card_discovery(line):
    text = line + "\n" + CARD.replace("hadron: pion\n", "")
    write_file("studies/mine.yaml", text)
    assert "mine" in [card.name for card in load_all_cards("pion")]
    for invalid_line in ("folds: 1", "folds: [1"):
        write_file("studies/mine.yaml", text + invalid_line)
        with pytest.raises(GpdmlError, match=r"mine\.yaml"):
            load_all_cards("pion")
        assert [card.name for card in load_all_cards("kaon")] == ["kaon"]


def test_config_is_not_a_card():
    write_file("studies/short.yaml", "# hadron: pion\ntraining: {steps: 5}")
    assert "short" not in find_card_files()
