"""`data.cuts` of a card."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpdml
from gpdml.config.loading import Config, load_card
from gpdml.data.cuts import apply_cuts
from gpdml.data.reader import read_dataset
from gpdml.data.selection import select_datasets
from gpdml.data.writer import write_dataset
from gpdml.support.errors import CardError
from tests.helpers import create_dataset, run_gpdml, write_file

NUCLEON_TABLE = """# hadron: proton
observable,minus_t,epsilon,value,error,norm [%],experiment
G_E^p,0.5,,0.34,0.01,1,first
G_E^p,0.6,,0.29,0.01,1,first
sigma_R,2.0,0.3,0.02,0.001,2,second
sigma_R,2.0,0.8,0.03,0.001,2,second
"""


@given(st.lists(st.floats(0.001, 3), min_size=2, max_size=2))
def test_cut_keeps_a_closed_range_with_its_covariance(ends):
    low, high = min(*ends, 1), max(*ends, 1)
    minus_t = np.array([0.5, 1, 1.5, 2])
    covariance = np.diag(minus_t) + 0.1
    dataset = create_dataset(minus_t, 0.3, np.diag(covariance) ** 0.5, covariance=covariance)
    [kept] = apply_cuts([dataset], {"minus_t": (low, high)})
    assert kept.minus_t.tolist() == [value for value in minus_t if low <= value <= high]
    assert np.array_equal(kept.covariance, np.diag(kept.minus_t) + 0.1)


def test_points_that_do_not_depend_on_the_variable_are_kept():
    [kept] = apply_cuts([read_dataset(write_file("table.csv", NUCLEON_TABLE))], {"epsilon": (0.5, 1)})
    assert kept.value.tolist() == [0.34, 0.29, 0.03]


def test_cut_table_keeps_its_hash_when_saved(workspace):
    [kept] = apply_cuts([read_dataset(write_file("table.csv", NUCLEON_TABLE))], {"minus_t": (0, 1)})
    write_dataset(kept, workspace / "saved.csv")
    assert read_dataset(workspace / "saved.csv").hash == kept.hash


def test_table_with_no_pion_mass_has_the_physical_one():
    datasets = [create_dataset(1, 0.3, [0.1], name="physical"), create_dataset(1, 0.3, [0.1], pion_mass=0.3)]
    assert apply_cuts(datasets, {"pion_mass": (0.1, 0.2)}) == datasets[:1]
    assert apply_cuts(datasets, {"pion_mass": (0.2, 0.4)}) == datasets[1:]


@pytest.mark.parametrize(
    "cuts, message",
    [
        ({"t": [0, 1]}, "the variables are minus_t"),
        ({"minus_t": [1, 0]}, r"must be \[low, high\]"),
        ({"minus_t": [-1, 0]}, "values above 0"),
        ({"minus_t": [50, 60]}, "no point lies within"),
    ],
)
def test_invalid_cut_is_refused(cuts, message):
    with pytest.raises(CardError, match=message):
        select_datasets(load_card("quark", Config("config", {"data": {"cuts": cuts}})))


def test_command_cuts_named_data_and_states_it():
    options = ["--data", "huber_2008", "--set", "data.cuts.minus_t=[0,1]", "--set", "search.lambda=2"]
    result = run_gpdml("fit", "quark", "--pdf", "jam21", "--members", 8, *options)
    fit = gpdml.load("results/quark-jam21")
    [dataset] = fit.inputs.datasets
    assert dataset.minus_t.max() <= 1
    assert {trial.lambda_ for trial in fit.plan.trials.values()} == {2}
    assert "It was fitted only to the points with 0 ≤ |t| ≤ 1 GeV^2." in fit.caveats
    assert f"keeps {len(dataset)} of the" in result.stderr
