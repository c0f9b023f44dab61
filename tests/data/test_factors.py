"""Which points of a data set share a fitted factor."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from gpdml.data.dataset import DataSet, Experiment
from gpdml.data.problem import check_card_compatible
from gpdml.data.selection import validate_selection
from gpdml.physics.observables import CHARGE_FORM_FACTOR, create_observable
from gpdml.sectors import QUARK
from gpdml.support.errors import DataError
from tests.helpers import create_dataset

F = CHARGE_FORM_FACTOR
A_30 = create_observable("valence", 3)
MIXED = DataSet("mixed", (F, A_30, F, A_30, F), {"minus_t": np.linspace(0.1, 0.5, 5)}, np.full(5, 0.5), np.full(5, 0.1))


def list_factors(dataset):
    return [(factor.name, factor.points.tolist(), factor.width) for factor in dataset.factors]


def test_pdf_sized_curve_has_free_factor():
    free_factor = ("mixed: A_30 of valence", [1, 3], inf)
    assert list_factors(MIXED) == [free_factor]
    assert list_factors(replace(MIXED, normalisation=0.02)) == [("mixed", [0, 2, 4], 0.02), free_factor]


def test_normalisation_error_creates_factor():
    with_error = Experiment("one", 0.01)
    without_error = Experiment("two", 0.0)
    dataset = replace(MIXED, experiments=(with_error, with_error, without_error, without_error, with_error))
    assert list_factors(dataset)[:-1] == [("mixed: experiment one", [0, 4], 0.01)]
    assert dataset.hash != MIXED.hash
    assert dataset.drop_systematics().hash == MIXED.hash


def create_experiment_dataset(name, count):
    experiments = tuple(Experiment(str(index), 0.02) for index in range(count))
    return create_dataset(np.linspace(0.1, 1 + count / 1000, count), 0.5, 0.1, name=name, experiments=experiments)


def test_table_experiment_limit():
    assert validate_selection(QUARK, [create_experiment_dataset("many", 300)])
    with pytest.raises(DataError, match=r"'many' has 301 experiments.*up to 300"):
        check_card_compatible(QUARK, create_experiment_dataset("many", 301))


def test_selection_experiment_limit():
    with pytest.raises(DataError, match="the selection has 301 experiments"):
        validate_selection(QUARK, [create_experiment_dataset("first", 150), create_experiment_dataset("second", 151)])
