"""Random tables, written in every accepted layout, read back to the same numbers."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpdml.data.dataset import DataSet, Series
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.physics.observables import A_G, create_observable
from tests.data.tables import get_numbers, read_table
from tests.helpers import F

SHARED_FIXTURE_SETTINGS = {"suppress_health_check": [HealthCheck.function_scoped_fixture]}
UNITS_GEV2 = {"GeV^2": 1, "fm^-2": 0.1973269804**2, "MeV^2": 1e-6}
# Each gives the titles, and the cells of a value with its errors, which are whole thousandths.
NOTATIONS = {
    "columns": (["F", "stat", "sys"], lambda value, stat, sys: [f"{value:.3f}", f"{stat:.3f}", f"{sys:.3f}"]),
    "total": (["Fpi", "err"], lambda value, stat, sys: [f"{value:.3e}", f"{np.hypot(stat, sys):.9e}"]),
    "sides": (
        ["F", "stat", "sys+", "sys-"],
        lambda value, stat, sys: [f"{value:.3f}", f"{stat:.3f}", f"{1.5 * sys:.4f}", f"{-sys / 2:.4f}"],
    ),
    "percent": (
        ["F", "stat", "sys [%]"],
        lambda value, stat, sys: [f"{value:.3f}", f"{stat:.3f}", f"{100 * sys / value:.8f}"],
    ),
    "parts and total": (
        ["F", "stat", "sys", "total"],
        lambda value, stat, sys: [f"{number:.9f}" for number in (value, stat, sys, np.hypot(stat, sys))],
    ),
    "brackets": (["F"], lambda value, stat, sys: [f"{value:.3f}({1000 * stat:.0f})({1000 * sys:.0f})"]),
    "plus-minus": (["F(Q2)"], lambda value, stat, sys: [f"{value:.3f} ± {stat:.3f} +/- {sys:.3f}"]),
    "asymmetric": (
        ["F", "sys"],
        lambda value, stat, sys: [f"{value:.3f} +{1.5 * stat:.4f} -{stat / 2:.4f}", f"{sys:.3f}"],
    ),
}


def build_labelled_rows(t, matrix):
    return [["", *t], *([label, *row] for label, row in zip(t, matrix, strict=True))]


def build_entry_list(t, matrix):
    indices = range(len(t))
    return [[t[row], t[column], matrix[row][column]] for row, column in product(reversed(indices), indices)]


MATRIX_LAYOUTS = {
    "square": lambda t, matrix: matrix,
    "lower": lambda t, matrix: [row[: index + 1] for index, row in enumerate(matrix)],
    "upper": lambda t, matrix: [row[index:] for index, row in enumerate(matrix)],
    "labelled": build_labelled_rows,
    "list": build_entry_list,
}


def generate_thousandths(low, high):
    return st.integers(low, high).map(lambda number: number / 1000)


def generate_rows(min_size=1):
    """Return a strategy for rows of |t|, value, stat and sys."""
    row = st.tuples(
        generate_thousandths(10, 9000),
        generate_thousandths(50, 990),
        generate_thousandths(1, 99),
        generate_thousandths(1, 99),
    )
    return st.lists(row, min_size=min_size, max_size=6, unique_by=lambda row: row[0])


def build_expected(rows):
    minus_t, value, stat, sys = np.transpose(rows)
    return pytest.approx(np.array([minus_t, value, np.hypot(stat, sys)]), rel=1e-6)


@settings(max_examples=200, **SHARED_FIXTURE_SETTINGS)
@given(generate_rows(), st.data())
def test_plain_tables(rows, data):
    def choose(*choices):
        return data.draw(st.sampled_from(choices))

    titles, format_cells = NOTATIONS[choose(*NOTATIONS)]
    t_title, sign = choose(("Q2", 1), ("Q^2", 1), ("-t", 1), ("|t|", 1), ("t", -1))
    unit = choose(*UNITS_GEV2)
    unit_location = choose("title", "key", "row")
    delimiter, decimal_mark = choose((",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("   ", "."))
    lines = choose([], ["Results of the second run", ""], ["# reference: Nobody et al. (2020)"])
    lines = [*lines, f"# units: {unit}"] if unit_location == "key" else list(lines)
    t_title += f" [{unit}]" if unit_location == "title" else ""
    lines.append(choose("", "# ") + delimiter.join([t_title, *titles]))
    if unit_location == "row":
        lines.append(delimiter.join([unit, *["-"] * len(titles)]))
    for minus_t, *measurement in rows:
        cells = [f"{sign * minus_t / UNITS_GEV2[unit]:.9f}", *format_cells(*measurement)]
        lines.append(delimiter.join(cells).replace(".", decimal_mark))
    assert get_numbers(read_table(choose("\n", "\r\n", "\n\n").join(lines))) == build_expected(rows)


@settings(**SHARED_FIXTURE_SETTINGS)
@given(generate_rows(), st.sampled_from(["sys", "sys,energy scale", "acceptance", "sys (68% CL)"]))
def test_hepdata_tables(rows, label):
    values = [
        {
            "value": value,
            "errors": [
                {"label": "stat", "symerror": stat},
                {"label": label, "asymerror": {"plus": sys, "minus": -sys}},
            ],
        }
        for _, value, stat, sys in rows
    ]
    bins = [{"low": row[0] - 0.005, "high": row[0] + 0.005} for row in rows]
    document = {
        "independent_variables": [{"header": {"name": "Q**2", "units": "GEV**2"}, "values": bins}],
        "dependent_variables": [{"header": {"name": "FORMFACTOR"}, "values": values}],
    }
    assert get_numbers(read_table(json.dumps(document), "table.yaml")) == build_expected(rows)
    header = f'#: name: Table 1\nQ**2 [GEV**2],FORMFACTOR,stat +,stat -,"{label} +","{label} -"\n'
    body = "".join(f"{t},{value},{stat},-{stat},{sys},-{sys}\n" for t, value, stat, sys in rows)
    assert get_numbers(read_table(header + body)) == build_expected(rows)


@settings(max_examples=100, **SHARED_FIXTURE_SETTINGS)
@given(
    generate_rows(min_size=2),
    st.sampled_from(sorted(MATRIX_LAYOUTS)),
    st.sampled_from([",", " ", "\t"]),
    st.floats(-0.7, 0.7),
)
def test_matrices(rows, layout, delimiter, neighbour_correlation):
    minus_t, _, error, _ = np.transpose(rows)
    covariance = neighbour_correlation ** np.abs(np.subtract.outer(range(len(rows)), range(len(rows)))) * np.outer(
        error, error
    )
    lines = MATRIX_LAYOUTS[layout](minus_t.tolist(), covariance.tolist())
    Path("matrix.txt").write_text("\n".join(delimiter.join(map(str, line)) for line in lines))
    table = "# covariance: matrix.txt\nQ2,F,err\n" + "".join(f"{t},{value},{stat}\n" for t, value, stat, _ in rows)
    assert read_table(table).covariance == pytest.approx(covariance)


@settings(max_examples=30, **SHARED_FIXTURE_SETTINGS)
@given(
    generate_rows(), st.sampled_from(["jackknife", "bootstrap"]), st.integers(5, 12), st.randoms(use_true_random=False)
)
def test_samples(rows, method, sample_count, random):
    minus_t, value, stat, sys = np.transpose(rows)
    noise = np.random.default_rng(sample_count).standard_normal((sample_count, len(rows)))
    spread = np.hypot(stat, sys) * (sample_count**0.5 / (sample_count - 1) if method == "jackknife" else 1)
    samples = value + spread * (noise - noise.mean(0)) / noise.std(0, ddof=1)
    header = f"# samples: {method}\n# configurations: 50\n# observable: F\n"
    wide = [["minus_t", *range(sample_count)], *np.column_stack([minus_t, samples.T])]
    assert get_numbers(read_table(header + "\n".join(",".join(map(str, row)) for row in wide))) == build_expected(rows)
    long_rows = []
    for number, sample in enumerate(samples):
        long_rows += [f"{number},{t},{sample_value}\n" for t, sample_value in zip(minus_t, sample, strict=True)]
    first_sample_rows = long_rows[: len(rows)]
    later_rows = long_rows[len(rows) :]
    random.shuffle(later_rows)
    text = header + "sample,minus_t,value\n" + "".join(first_sample_rows + later_rows)
    assert get_numbers(read_table(text)) == build_expected(rows)


SERIES = [
    Series(F),
    Series(create_observable(squared=True)),
    Series(create_observable("u-d", 1)),
    Series(A_G),
    Series(create_observable("quarks", 2)),
    Series(create_observable("u+d", 4)),
    Series(create_observable("valence", 3, relative=True)),
    Series(create_observable("gluon", None), (0.3,)),
    Series(create_observable("sea", None, relative=True), (0.3,)),
]
FULL_PRECISION_ROW = st.tuples(st.floats(0.01, 100), st.floats(0, 1), st.floats(1e-6, 1), st.sampled_from(SERIES))


@settings(max_examples=60, **SHARED_FIXTURE_SETTINGS)
@given(
    st.lists(FULL_PRECISION_ROW, min_size=1, max_size=5, unique_by=lambda row: row[0]),
    st.sampled_from(["pion", "kaon"]),
    st.sampled_from([None, 0.3]),
    st.booleans(),
    st.text(max_size=30),
)
def test_native_format(rows, hadron, pion_mass, is_correlated, reference):
    *columns, point_series = zip(*rows, strict=True)
    minus_t, value, error = map(np.array, columns)
    covariance = np.outer(error, error) * (np.eye(len(rows)) + 1) / 2 if is_correlated else None
    error = np.sqrt(np.diag(covariance)) if is_correlated else error
    notes = {"reference": reference.replace("\0", "")}
    kinematics = {"minus_t": minus_t}
    if any(series.values for series in point_series):
        kinematics["x"] = np.array([series.coordinates.get("x", 0) for series in point_series])
    if pion_mass:
        kinematics["pion_mass"] = np.full(len(rows), pion_mass)
    observables = tuple(series.observable for series in point_series)
    dataset = DataSet("generated", observables, kinematics, value, error, covariance, 0.01, hadron, notes)
    write_dataset(dataset, Path("generated.csv"))
    assert read_dataset(Path("generated.csv")).hash == dataset.hash
