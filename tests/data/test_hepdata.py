"""HEPData's tables, whose labels are free text."""

import json

import pytest

from gpdml.support.errors import DataError
from tests.data.tables import HEPDATA_CSV, read_table

REACTION = "PI- E- --> PI- E-"


def build_yaml(errors, reaction=REACTION, name="FORMFACTOR**2", units="GEV**2"):
    """Return a table of two points, each with the `errors`, which are given by label."""
    error_nodes = [{"label": label, "symerror": error} for label, error in errors.items()]
    dependent = {"header": {"name": name}, "qualifiers": [{"name": "RE", "value": reaction}]}
    dependent["values"] = [{"value": value, "errors": error_nodes} for value in (0.9, 0.8)]
    independent = {"header": {"name": "Q**2", "units": units}, "values": [{"value": 0.04}, {"value": 0.08}]}
    return json.dumps({"independent_variables": [independent], "dependent_variables": [dependent]})


def build_csv(errors, reaction=REACTION, name="FORMFACTOR**2"):
    titles = "".join(f',"{label} +","{label} -"' for label in errors)
    error_cells = "".join(f",{error},-{error}" for error in errors.values())
    return f"#: RE,{reaction}\nQ**2 [GEV**2],{name}{titles}\n0.04,0.9{error_cells}\n0.08,0.8{error_cells}\n\n"


@pytest.fixture(params=["yaml", "csv"])
def read_hepdata(request):
    build_text = {"yaml": build_yaml, "csv": build_csv}[request.param]
    return lambda *arguments: read_table(build_text(*arguments), f"table.{request.param}")


@pytest.mark.parametrize(
    "label",
    [
        *("sys", "unfolding", "sys (68% CL)", "sys,momentum scale", "scale_unc", "2-photon exchange"),
        *("sys,MC stat", "sys,normalization of the background", "sys,relative efficiency"),
    ],
)
def test_free_label_is_one_source(read_hepdata, label):
    dataset = read_hepdata({"stat": 0.05, label: 0.12})
    assert dataset.error == pytest.approx([0.13, 0.13])
    assert dataset.normalisation == pytest.approx(0)


@pytest.mark.parametrize(
    "label", ["total", "Total uncertainty", "stat+syst", "Total (stat+sys)", "combined", "total exp."]
)
def test_total_replaces_components(read_hepdata, label):
    assert read_hepdata({"stat": 0.05, "sys": 0.12, label: 0.13}).error == pytest.approx([0.13, 0.13])


def test_systematic_total_replaces_components(read_hepdata):
    errors = {"stat": 0.05, "sys,beam": 0.072, "sys,target": 0.096, "sys,total": 0.12}
    assert read_hepdata(errors).error == pytest.approx([0.13, 0.13])


@pytest.mark.parametrize(
    "label, message",
    [
        ("altogether", "equals the others in quadrature"),
        ("sys,total cross section", "may be a total or one source"),
        ("sys (95% CL)", "not one standard deviation"),
    ],
)
def test_ambiguous_label_is_rejected(read_hepdata, label, message):
    with pytest.raises(DataError, match=message):
        read_hepdata({"stat": 0.05, "sys": 0.12, label: 0.13})


def test_normalisation_error_is_separate(read_hepdata):
    dataset = read_hepdata({"stat": 0.05, "sys,overall normalization": "2%"})
    assert dataset.error == pytest.approx([0.05, 0.05])
    assert dataset.normalisation == pytest.approx(0.02)


def test_reaction_identifies_hadron(read_hepdata):
    dataset = read_hepdata({"stat": 0.05}, "K+ E- --> K+ E-")
    assert dataset.hadron == "kaon"
    assert "K+ E- --> K+ E-" in dataset.parse_report.remarks[0]
    with pytest.raises(DataError, match="--hadron"):
        read_hepdata({"stat": 0.05}, "E- DEUT --> E- DEUT")
    with pytest.raises(DataError, match="timelike"):
        read_hepdata({"stat": 0.05}, "E+ E- --> PI+ PI-")


def test_unlabelled_asymmetric_error():
    text = build_yaml({"stat": 0.05}).replace(
        '"label": "stat", "symerror": 0.05', '"asymerror": {"plus": 0.02, "minus": -0.04}'
    )
    assert read_table(text, "table.yaml").error == pytest.approx([0.03, 0.03])


def test_renamed_variables_keep_units():
    dataset = read_table(build_yaml({"stat": 0.05}, name="G(PI)", units="FM**-2"), "table.yaml", columns="Q2,F")
    assert dataset.minus_t == pytest.approx([0.04 * 0.1973269804**2, 0.08 * 0.1973269804**2])


def test_only_known_variable_is_read():
    dataset = read_table(build_csv({"stat": 7}, name="DSIG/DT [MB/GEV**2]") + build_csv({"stat": 0.05}))
    assert dataset.error.tolist() == [0.05, 0.05]
    assert dataset.parse_report.unused == ("column 'DSIG/DT [MB/GEV**2]'",)


def test_duplicate_variables_need_skip():
    text = build_csv({"stat": 0.02}, name="FORMFACTOR") + build_csv({"stat": 0.05})
    with pytest.raises(DataError, match="`skip` one"):
        read_table(text)
    assert read_table(text, columns="Q2,skip,F2").error.tolist() == [0.05, 0.05]


def test_description_is_free_text():
    dataset = read_table(
        "#: description: The form factor.\nNormalisation: see the text, page 3\n" + build_csv({"stat": 0.05})
    )
    assert dataset.normalisation == 0
    assert dataset.parse_report.unused == ("line 'Normalisation: see the text, page 3'",)


def test_invalid_first_row_is_not_header():
    with pytest.raises(DataError, match=r"line 3, column 1.*not a finite number"):
        read_table(build_csv({"stat": 0.05}).replace("0.04,", "NaN,"))


def test_setting_in_hepdata_syntax():
    assert read_table(f"#: pion_mass: 450 MeV\n{HEPDATA_CSV}").conditions.get("pion_mass") == pytest.approx(0.45)


def test_t_as_qualifier():
    table = "independent_variables: [{header: {name: x}, values: [{value: 0.3}, {value: 0.6}]}]\ndependent_variables:\n"
    for minus_t, value in ((0.5, 0.7), (1.0, 0.4)):
        table += f"- header: {{name: H}}\n  qualifiers: [{{name: '-t', value: {minus_t}, units: GeV^2}}]\n"
        table += f"  values: [{{value: {value}, errors: [symerror: 0.1]}}, {{value: 0.2, errors: [symerror: 0.1]}}]\n"
    dataset = read_table(table, "h.yaml", flavour="valence", scale="2 GeV")
    assert dataset.kinematics["x"].tolist() == [0.3, 0.6, 0.3, 0.6]
    assert dataset.minus_t.tolist() == [0.5, 0.5, 1, 1]
    assert dataset.value.tolist() == [0.7, 0.2, 0.4, 0.2]
