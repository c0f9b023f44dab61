"""Jackknife and bootstrap samples, compared with the known statistics of a sample mean."""

import numpy as np
import pytest
from sklearn.covariance import oas

from gpdml.support.errors import DataError
from tests.data.tables import read_table

CORRELATION = np.array([[1, 0.8, 0.5], [0.8, 1, 0.8], [0.5, 0.8, 1]])


def draw_measurements(configuration_count, point_count=3):
    """Return Gaussian measurements with shape (configurations, points)."""
    correlation = CORRELATION if point_count == 3 else np.eye(point_count)
    means = np.linspace(0.7, 0.3, point_count)
    return np.random.default_rng(0).multivariate_normal(means, 0.01 * correlation, configuration_count)


def compute_jackknife(values):
    return (values.sum(0) - values) / (len(values) - 1)


def format_long(samples, first_t=0.25):
    rows = [f"{sample},{first_t + point / 4},{value}\n" for (sample, point), value in np.ndenumerate(samples)]
    return "# observable: F\nsample,minus_t,value\n" + "".join(rows)


def format_wide(samples, first_t=0.25):
    titles = ",".join(f"sample {number}" for number in range(len(samples)))
    rows = [f"{first_t + point / 4},{','.join(map(str, values))}\n" for point, values in enumerate(samples.T)]
    return f"# observable: F\nminus_t,{titles}\n" + "".join(rows)


@pytest.fixture(params=[format_long, format_wide])
def format_samples(request):
    return request.param


def test_jackknife_mean_and_error(format_samples):
    values = draw_measurements(400)
    dataset = read_table("# samples: jackknife\n" + format_samples(compute_jackknife(values)))
    assert dataset.value == pytest.approx(values.mean(0))
    assert dataset.error == pytest.approx(values.std(0, ddof=1) / 20)
    assert dataset.covariance == pytest.approx(np.cov(values.T) / 400, rel=0.03)
    assert "400 jackknife samples" in dataset.parse_report.remarks[0]
    assert "shrunk" in dataset.parse_report.remarks[0]


def test_bootstrap_error(format_samples):
    values = draw_measurements(100)
    samples = values[np.random.default_rng(1).integers(100, size=(1000, 100))].mean(1)
    dataset = read_table(format_samples(samples), samples="bootstrap", configurations="100")
    assert dataset.error == pytest.approx(samples.std(0, ddof=1))
    assert dataset.covariance == pytest.approx(np.cov(values.T) / 100, rel=0.15)


def test_few_samples_give_plausible_chi2(format_samples):
    dataset = read_table(format_samples(compute_jackknife(draw_measurements(10, point_count=16))), samples="jackknife")
    residual = dataset.value - np.linspace(0.7, 0.3, 16)
    chi2_per_point = residual @ np.linalg.solve(dataset.covariance, residual) / 16
    assert 0.3 < chi2_per_point < 3


@pytest.mark.parametrize("forward_samples, point_count", [([1, 1, 1, 1, 1], 3), ([1, 1.01, 0.99, 1.02, 0.98], 4)])
def test_only_exact_forward_point_is_dropped(format_samples, forward_samples, point_count):
    samples = np.column_stack([forward_samples, compute_jackknife(draw_measurements(5))])
    assert read_table(format_samples(samples, first_t=0), samples="jackknife").covariance.shape == (
        point_count,
        point_count,
    )


def test_correlation_between_observables():
    values = draw_measurements(400)[:, :2]
    rows = "".join(f"{n},0.5,{quark},{gluon}\n" for n, (quark, gluon) in enumerate(compute_jackknife(values)))
    dataset = read_table("# samples: jackknife\n# scale: 2 GeV\nsample,-t,A_q,A_g\n" + rows)
    assert dataset.observable_names == "A_q, A_g"
    assert dataset.covariance == pytest.approx(np.cov(values.T) / 400, rel=0.03)


@pytest.mark.parametrize(
    "text, method, message",
    [
        (format_long(draw_measurements(6)), None, "specify the resampling method"),
        (format_long(draw_measurements(6)), "blocks", "expected jackknife or bootstrap"),
        (format_long(draw_measurements(6)), "bootstrap", "--configurations"),
        (format_long(draw_measurements(3)), "jackknife", "at least 5"),
        (format_long(draw_measurements(6)).replace("4,0.5,", "4,0.6,"), "jackknife", "sample '4' has other points"),
        (format_wide(draw_measurements(6)).replace("sample 0", "mean"), "jackknife", r"\(mean\).*`skip`"),
    ],
    ids=["unstated", "method", "configurations", "few", "uneven", "mean"],
)
def test_invalid_samples_are_rejected(text, method, message):
    with pytest.raises(DataError, match=message):
        read_table(text, **({"samples": method} if method else {}))


def test_empty_unused_column_and_summary_row():
    table = "# samples: jackknife\nsample,-t,F,D\n" + "".join(f"{n},0.5,{0.5 + n / 1000},\n" for n in range(9))
    assert read_table(table).value == pytest.approx([0.504])
    with pytest.raises(DataError, match=r"line 12.*this row is not a sample"):
        read_table(f"{table}error,0.5,0.007,\n")


def test_bootstrap_shrinkage_follows_configurations():
    values = np.random.default_rng(0).normal(0.5, 0.1, (30, 25)).cumsum(1) / np.arange(1, 26)
    samples = values[np.random.default_rng(1).integers(30, size=(1000, 30))].mean(1)
    correlation, shrinkage = oas((values - values.mean(0)) / values.std(0))
    jackknife = read_table(format_wide(compute_jackknife(values)), samples="jackknife")
    assert jackknife.covariance / np.outer(jackknife.error, jackknife.error) == pytest.approx(correlation)
    bootstrap = read_table(format_wide(samples), samples="bootstrap", configurations="30")
    min_eigenvalue = np.linalg.eigvalsh(bootstrap.covariance / np.outer(bootstrap.error, bootstrap.error))[0]
    assert min_eigenvalue == pytest.approx(shrinkage, rel=0.2)


def test_pandas_index_is_ignored():
    dataset = read_table("# samples: jackknife\n# observable: F\n,Q2,0,1,2,3,4\n0,0.3,0.61,0.62,0.63,0.64,0.65\n")
    assert dataset.value == pytest.approx([0.63])
    assert dataset.error == pytest.approx([(4 * 0.0002) ** 0.5])
