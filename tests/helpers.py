import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gpdml.cli import main
from gpdml.config.loading import load_card
from gpdml.config.promoted import PromotedTrials
from gpdml.config.search import Hyperparameters
from gpdml.data import pdf_sets, selection
from gpdml.data.dataset import DataSet
from gpdml.data.problem import Problem
from gpdml.fitting import ensemble
from gpdml.physics.kinematics import VARIABLES
from gpdml.physics.observables import CHARGE_FORM_FACTOR
from gpdml.results.assembly import assemble_fit
from gpdml.results.plan import FitPlan
from tests.forked import ForkedCommand

ROOT = Path(__file__).parent.parent
QUICK_CONFIG = "training: {steps: 32}\nsearch: {width: [16, 24], depth: [1, 2]}\n"
SMALL_POINT = Hyperparameters(width=16, depth=2, learning_rate=3e-3, c_learning_rate=0.1, **{"lambda": 1.0})
F = CHARGE_FORM_FACTOR
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
GIT_ENVIRONMENT = {f"GIT_{role}_{key}": "test@invalid" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def build_command(*arguments):
    return [sys.executable, "-m", "gpdml", *map(str, arguments)]


def run_process(arguments, *, exit_code=0, env=None, **options):
    environment = os.environ | ENVIRONMENT | (env or {})
    return _check_result(
        subprocess.run(arguments, capture_output=True, text=True, env=environment, timeout=600, **options), exit_code
    )


def run_gpdml(*arguments, exit_code=0, cwd=".", **options):
    """Run a forked command, or a new interpreter if there are `options` for the process, such as `env`."""
    if options:
        return run_process(build_command(*arguments), exit_code=exit_code, cwd=cwd, **options)
    with ForkedCommand(*arguments, cwd=cwd) as command:
        return _check_result(command.finish(), exit_code)


def _check_result(result, exit_code):
    assert result.returncode == exit_code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr.partition("Error: ")[0], (
        result.stderr
    )  # A message may quote a traceback of user code.
    return result


def run_gpdml_json(*arguments, **options):
    return json.loads(run_gpdml(*arguments, "--json", **options).stdout)


def skip_unless(is_available, dependency):
    if not is_available:
        pytest.skip(f"needs {dependency}")


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timeout after {timeout_seconds} s"
        time.sleep(0.05)
    return result


def invoke_cli(*arguments, exit_code=0):
    """Run a command that opens no database in this process, which is faster than `run_gpdml`."""
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == exit_code, result.output
    return result


def create_problem(card="quark", datasets=None, pdf=None, recipe="tuned", steps=None):
    card = load_card(card, recipe=recipe)
    if steps:
        card = card.model_copy(update={"training": card.training.model_copy(update={"steps": steps})})
    datasets = selection.select_datasets(card) if datasets is None else tuple(datasets)
    return Problem(card, datasets, *pdf_sets.resolve([pdf or card.pdfs[0]]))


def create_plan(problem, members=40, seed=0, point=SMALL_POINT):
    return FitPlan(problem, PromotedTrials(trials={0: point}), members, seed)


def train_fit(problem, members=40, seed=0, point=SMALL_POINT):
    """Train a fit in this process."""
    plan = create_plan(problem, members, seed, point)
    return assemble_fit(plan, [ensemble.train_batch(plan, batch) for batch in plan.batches])


def create_dataset(minus_t, value, error, observable=F, name="made", **fields):
    """Create a data set. Any keyword that names a kinematic variable, such as `x`, becomes a column."""
    minus_t, value, error = np.broadcast_arrays(*(np.array(column, float) for column in (minus_t, value, error)))
    variables = {variable: fields.pop(variable) for variable in VARIABLES if variable in fields}
    kinematics = {"minus_t": minus_t.copy()}
    kinematics |= {
        variable: np.full(minus_t.shape, values, float) for variable, values in variables.items() if values is not None
    }
    return DataSet(name, (observable,) * len(value), kinematics, value.copy(), error.copy(), **fields)


def write_file(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def edit_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write_file(name, text.replace(old, new))
