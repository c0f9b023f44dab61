import os

import pytest
from filelock import FileLock
from hypothesis import settings
from threadpoolctl import threadpool_limits

from gpdml import load
from tests.forked import serve_shim
from tests.helpers import GIT_ENVIRONMENT, QUICK_CONFIG, run_gpdml, run_process

threadpool_limits(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
for variable in ("MLFLOW_TRACKING_URI", "GPDML_STORAGE", "GPDML_TRACEBACK", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(variable, None)


def pytest_collection_modifyitems(items):
    """Schedule the manual's test first, because it is the longest."""
    items.sort(key=lambda item: item.path.name != "test_manual.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed under .ci/run, which installs all dependencies."""
    report = yield
    if report.skipped and os.environ.get("GPDML_TEST_EVERYTHING"):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
    return report


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test starts in an empty directory, so it reads the bundled data and cannot modify the checkout."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def quick(workspace):
    """The options of a study with short trials."""
    (workspace / "quick.yaml").write_text(QUICK_CONFIG)
    return ["--config", "quick.yaml", "--pdf", "jam21"]


@pytest.fixture
def shell(tmp_path_factory):
    """A function that runs a script, in which git and DVC work and `gpdml` starts at once, and returns its output."""
    with serve_shim() as env:
        env |= GIT_ENVIRONMENT | {"DVC_SITE_CACHE_DIR": str(tmp_path_factory.mktemp("dvc"))}
        yield lambda script, cwd=".": run_process(["bash", "-euc", script], cwd=cwd, env=env).stdout


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A workspace with a default fit of each card, of 40 members. Tests must not change it."""
    base_directory = tmp_path_factory.getbasetemp()
    directory = (
        base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    ) / "fitted"  # All workers share it.
    directory.mkdir(exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        for card, pdf in (("quark", "jam21"), ("gluon", "jam21"), ("pion", "jam21"), ("kaon", "grs")):
            if not (directory / f"results/{card}-{pdf}").exists():
                run_gpdml("fit", card, "--pdf", pdf, "--members", 40, cwd=directory)
    return directory


@pytest.fixture(scope="session")
def quark_fit(fitted):
    return load(fitted / "results/quark-jam21")


@pytest.fixture(scope="session")
def gluon_fit(fitted):
    return load(fitted / "results/gluon-jam21")


@pytest.fixture(scope="session")
def pion_fit(fitted):
    return load(fitted / "results/pion-jam21")


@pytest.fixture(scope="session")
def kaon_fit(fitted):
    return load(fitted / "results/kaon-grs")
