"""Covariance and correlation matrices beside a table."""

import numpy as np
import pytest

from gpdml.data.reader import read_dataset
from gpdml.support.errors import DataError
from tests.data.tables import CLEAN, POINTS, read_table
from tests.helpers import write_file


@pytest.mark.parametrize(
    "setting_key, text",
    [
        ("correlation", "1,0.5,0\n0.5,1,0.25\n0,0.25,1\n"),
        ("correlation", "1\n0,5;1\n0;0,25;1\n"),
        ("covariance", "2.89e-4 1.87e-4 0\n1.87e-4 4.84e-4 7.7e-5\n0 7.7e-5 1.96e-4\n"),
        ("correlation", "Q2,Q2,rho\n0.6,0.6,1\n0.6,0.75,0.5\n0.6,1.6,0\n0.75,0.75,1\n0.75,1.6,0.25\n1.6,1.6,1\n"),
        ("correlation", "Q2,Q2,rho\n1.6,1.6,1\n1.6,0.75,0.25\n1.6,0.6,0\n0.75,0.75,1\n0.75,0.6,0.5\n0.6,0.6,1\n"),
        ("correlation", "3 3 1\n3 2 0.25\n3 1 0\n2 2 1\n2 1 0.5\n1 1 1\n"),
        ("correlation", "1 0.5 0\n1 0.25\n1\n"),
        ("correlation", "100 50 0\n50 100 25\n0 25 100\n"),
        ("correlation", "1.00 0.50 0.00\n0.50 1.00 0.25\n0.00 0.25 1.00\n"),
        ("correlation", ",1.6,0.6,0.75\n1.6,1,0,0.25\n0.6,0,1,0.5\n0.75,0.25,0.5,1\n"),
    ],
)
def test_matrix_layouts(setting_key, text):
    dataset = read_dataset(write_file("points.csv", CLEAN), {setting_key: str(write_file("matrix.txt", text))})
    assert dataset.covariance == pytest.approx(
        np.array([[1, 0.5, 0], [0.5, 1, 0.25], [0, 0.25, 1]]) * np.outer(POINTS[2], POINTS[2])
    )


@pytest.mark.parametrize(
    "setting_key, text, message",
    [
        ("correlation", "1,0.9,0\n0.9,1,0.9\n0,0.9,1\n", "the matrix is not positive definite"),
        ("correlation", "1,0.5,0\n0.1,1,0\n0,0,1\n", "row 1, column 2.*symmetric"),
        ("covariance", "1,0,0\n0,1,0\n0,0,1\n", "is this a correlation matrix"),
        ("covariance", "1,0\n0,1\n", "3 by 3.*found 2 rows"),
        ("correlation", "2 2 1\n2 3 0.5\n2 5 0\n3 3 1\n3 5 0.25\n5 5 1\n", "neither the table's values of t"),
    ],
)
def test_invalid_matrix_is_rejected(setting_key, text, message):
    with pytest.raises(DataError, match=message):
        read_dataset(write_file("points.csv", CLEAN), {setting_key: str(write_file("matrix.txt", text))})


def test_rounded_triangles_are_averaged():
    dataset = read_table(CLEAN, correlation=str(write_file("matrix.txt", "1 0.42 0.1\n0.41 1 0.3\n0.1 0.3 1\n")))
    assert dataset.covariance[0, 1] == dataset.covariance[1, 0]
    assert dataset.covariance[1, 0] == pytest.approx(0.415 * 0.017 * 0.022)


def test_two_errors_need_correlation_of():
    table = "Q2,F,stat,sys\n0.6,0.4,0.03,0.04\n1.6,0.2,0.03,0.04\n"
    matrix = str(write_file("matrix.txt", "1 0.5\n0.5 1\n"))
    with pytest.raises(DataError, match="--correlation-of"):
        read_table(table, correlation=matrix)
    for error_kind, error in (("stat", 0.03), ("total", 0.05)):
        covariance = read_table(table, correlation=matrix, correlation_of=error_kind).covariance
        assert covariance[0] == pytest.approx([0.05**2, 0.5 * error**2])


def build_sampled_table(sample_count, seed, digit_count, sys=0.0):
    """Return a table of six points and their sample covariance, which is written with `digit_count` digits."""
    covariance = np.cov(0.02 * np.random.default_rng(seed).standard_normal((6, sample_count)))
    np.savetxt("matrix.txt", covariance, fmt=f"%.{digit_count - 1}e")
    rows = [f"{row / 4 + 0.1},0.4,{error:.5f},{sys}\n" for row, error in enumerate(np.sqrt(np.diag(covariance)))]
    return "# covariance matrix: matrix.txt\n-t,A_g,stat,sys\n" + "".join(rows), covariance


def test_systematics_regularise_singular_matrix():
    table, covariance = build_sampled_table(4, 0, digit_count=10, sys=0.01)
    assert read_table(table).covariance == pytest.approx(covariance + 1e-4 * np.eye(6), rel=1e-6)


@pytest.mark.parametrize("digit_count", [3, 5, 8, 17])
def test_rounded_singular_matrix_is_rejected(digit_count):
    for seed in range(40):
        with pytest.raises(DataError, match="no more samples than points"):
            read_table(build_sampled_table(6, seed, digit_count)[0])


def test_rounded_regular_matrix_is_accepted():
    table, covariance = build_sampled_table(30, 0, digit_count=3)
    assert read_table(table).covariance == pytest.approx(covariance, rel=5e-3)


def test_point_names_must_be_sequential():
    rows = "1,0.5,0\n0.5,1,0.25\n0,0.25,1\n"
    assert read_table(CLEAN, correlation=str(write_file("m.csv", f"V1,V2,V3\n{rows}"))).covariance[0, 1] > 0
    with pytest.raises(DataError, match="line 1: these names"):
        read_table(CLEAN, correlation=str(write_file("m.csv", f"F_t3,F_t1,F_t2\n{rows}")))
