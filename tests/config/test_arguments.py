import pytest

from gpdml.config.arguments import check_arguments_used, select_network_arguments, select_penalty_arguments
from gpdml.config.search import Hyperparameters
from gpdml.models import GPD
from gpdml.support.errors import CardError
from tests.config.cards import create_card
from tests.helpers import write_file
from tests.models.test_mixture import create_power_law_pdf

CODE = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

def optional(model, width=0.1, depth=2, dropout=0, learning_rate=1, steps=9, lambda_=0, target=0): ...
def required(model, width): ...
def annotated(model: Tensor, target: Tensor) -> Tensor: ...
def Named(inputs, width, dropout, weight_decay=0, pitch=1): ...
def Keywords(inputs, **settings): ...
"""
POINT = Hyperparameters(width=16, steps=30, target=0.5, pitch=2)


@pytest.fixture(autouse=True)
def user_code(workspace):
    write_file("mine.py", CODE)


@pytest.mark.parametrize(
    "name, expected", [("optional", {"lambda_": 0.5, "target": 0.5}), ("annotated", {"target": 0.5})]
)
def test_penalty_arguments(name, expected):
    assert select_penalty_arguments(create_card(f"penalties: {{tail: mine.py:{name}}}"), "tail", POINT) == expected


@pytest.mark.parametrize(
    "name, expected",
    [("Named", {"width": 16, "dropout": 0.05, "pitch": 2}), ("Keywords", {"width": 16, "depth": 3, "dropout": 0.05})],
)
def test_network_arguments(name, expected):
    assert select_network_arguments(create_card(f"network: mine.py:{name}"), POINT) == expected


@pytest.mark.parametrize(
    "settings, message",
    [
        ("penalties: {tail: mine.py:required}", "'width' has the name of a built-in hyperparameter"),
        ("network: mine.py:Named", "search.depth is searched, but mine.py:Named has no parameter named 'depth'"),
        ("network: mine.py:Keywords", "search.width is searched"),
        ("network: mine.py:Named\nsearch: {depth: 1, inputs: 3}", "'inputs' is no argument"),
    ],
)
def test_mismatched_signature(settings, message):
    card = create_card(settings, "study")
    with pytest.raises(CardError, match=message):
        check_arguments_used(card, card.search.complete_point(Hyperparameters()))


@pytest.mark.parametrize("search, purpose", [("{depth: 1}", "study"), ("{}", "fit")])
def test_unsearched_value_needs_no_parameter(search, purpose):
    check_arguments_used(create_card(f"network: mine.py:Named\nsearch: {search}", purpose), Hyperparameters())


def test_gpd_rejects_unknown_keyword():
    with pytest.raises(CardError, match="did you mean 'width'"):
        GPD(create_power_law_pdf(), widht=16)


def test_gpd_defaults_follow_card():
    pdf = create_power_law_pdf(create_card("search: {width: 12}"))
    assert GPD(pdf).hidden.feature_count == 12
    assert GPD(pdf, width=5).hidden.feature_count == 5
