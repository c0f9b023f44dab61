"""The lines above a table take effect, are reported as unused, or are rejected."""

from pathlib import Path

import pytest

from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.support.errors import DataError
from tests.data.tables import CLEAN, HEPDATA_YAML, POINTS, get_numbers, read_table


@pytest.mark.parametrize("line", ["# Unit: fm^-2", "# units: 1/fm^2", "t_unit = fm^-2", "# units: -t in fm^-2"])
def test_units(line):
    assert read_table(f"{line}\n{CLEAN}").minus_t == pytest.approx(POINTS[0] * 0.1973269804**2)


@pytest.mark.parametrize(
    "line", ["# m_pi: 0.3", "# pion_mass: 0.3 GeV", "# M_\\pi = 300(2) MeV", "# pion mass: 0.3 GeV (as in the paper)"]
)
def test_pion_mass(line):
    assert read_table(f"{line}\n{CLEAN}").conditions.get("pion_mass") == pytest.approx(0.3)


@pytest.mark.parametrize("line", ["# normalisation_uncertainty: 0.03", "# Normalization error: ±3%"])
def test_normalisation_error(line):
    assert read_table(f"{line}\n{CLEAN}").normalisation == pytest.approx(0.03)


@pytest.mark.parametrize(
    "spelling, hadron",
    [
        ("Pion", "pion"),
        ("π+", "pion"),
        ("pi-minus", "pion"),
        ("K-", "kaon"),
        ("rho", "rho"),
        ("pion (lattice)", "pion"),
    ],
)
def test_hadron(spelling, hadron):
    assert read_table(f"# hadron: {spelling}\n{CLEAN}").hadron == hadron


@pytest.mark.parametrize(
    "line", ["Results of 2008", "run: 12", "beam energy: 4.2 GeV", "errors from jackknife samples", "MSbar at 3 GeV"]
)
def test_harmless_line_is_unused(line):
    dataset = read_table(f"# {line}\n{CLEAN}")
    assert get_numbers(dataset) == pytest.approx(POINTS)
    assert dataset.parse_report.unused == (f"line '{line}'",)


@pytest.mark.parametrize(
    "line, advice",
    [
        ("overall_norm_error = 0.03", "# normalisation_uncertainty:"),
        ("normalisaton: 0.03", "# normalisation_uncertainty:"),
        ("Q2 is in fm^-2", "# units:"),
        ("Q2 in lattice units", "# units:"),
        ("for the covariance see matrix.csv", "# covariance:"),
        ("at a pion mass of 300 MeV", "# pion_mass:"),
        ("Kaon form factor", "# hadron:"),
        ("flavuor: gluon", "# flavour:"),
        ("MSbar at 3 GeV", "# scale:"),
        ("renormalised at 3 GeV", "# scale:"),
        ("results at 3 GeV in MSbar", "# scale:"),
        ("Q^2 = 10 GeV^2", "# scale:"),
        ("errors are variances", "one standard deviation"),
        ("values x 100", "its own column"),
        ("mu^2 = 2 GeV^2", "# scale:"),
        ("Q2 in units of 1/a^2", "# units:"),
        ("M_PS = 300 MeV", "# pion_mass:"),
        ("for a 300 MeV pion", "# pion_mass:"),
        ("at xi = 0.33", "# skewness:"),
        ("in the RI'-MOM scheme", "# scheme:"),
        ("ensemble: cA211.30.32, m_pi = 300 MeV", "# pion_mass:"),
        ("name: Kaon form factor", "# hadron:"),
        ("description: errors in %", "its own column"),
        ("errors are in percent", "its own column"),
        ("errors are 2 sigma", "one standard deviation"),
        ("overall sys: 0.01", "its own column"),
    ],
)
def test_significant_line_is_rejected_unless_note(line, advice):
    table = CLEAN.replace("F", "A_g")
    with pytest.raises(DataError, match=advice):
        read_table(f"# {line}\n{table}")
    assert get_numbers(read_table(f"# note: {line}\n{table}")) == pytest.approx(POINTS)


@pytest.mark.parametrize(
    "lines",
    [
        "at xi = 0",
        "mu^2 = 4 GeV^2",
        "from RI-MOM to MSbar",
        "scheme: MS-bar",
        "name: A_g at 3%",
        "300 GeV pions",
        "errors: 68% bootstrap intervals",
        "ensemble: 48^3 x 100",
        "see https://example.org/My%20Data",
    ],
)
def test_line_matching_defaults_is_accepted(lines):
    assert get_numbers(read_table(f"# {lines}\n{CLEAN.replace('F', 'A_g')}")) == pytest.approx(POINTS)


def test_stored_description_is_not_checked():
    dataset = read_table(f"# description: Q2 in fm^-2\n# units: fm^-2\n{CLEAN}")
    write_dataset(dataset, Path("stored.csv"))
    assert read_dataset(Path("stored.csv")).hash == dataset.hash


def test_significant_qualifier_needs_option():
    table = HEPDATA_YAML.replace("qualifiers: [", "qualifiers: [{name: M(PI), value: 450, units: MeV}, ")
    with pytest.raises(DataError, match="pion_mass"):
        read_table(table, "table.yaml")
    assert read_table(table, "table.yaml", pion_mass="450 MeV").conditions.get("pion_mass") == pytest.approx(0.45)


def test_option_resolves_unknown_line():
    assert read_table(f"overall_norm_error = 0.03\n{CLEAN}", normalisation_uncertainty="3%").normalisation == 0.03


@pytest.mark.parametrize(
    "lines, message",
    [
        ("# units: fm^-2\n# unit: MeV^2", "twice"),
        ("# pion_mass: 300", "from 0.1 to 1 GeV"),
        ("# xi: 0.2", "non-zero skewness"),
        ("# scheme: RI-MOM", "convert it to MS-bar"),
        ("# scale: 2 GeV (RI MOM scheme)", "and nothing else"),
    ],
)
def test_invalid_setting_is_rejected(lines, message):
    with pytest.raises(DataError, match=message):
        read_table(f"{lines}\n{CLEAN.replace('F', 'A_g')}")
