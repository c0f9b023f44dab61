"""TPE against random search at equal time, on an H with a bump in x: `python -m benchmarks.search`."""

import contextlib
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpdml.config.loading import load_card
from gpdml.config.search import Hyperparameters
from gpdml.data.dataset import DataSet
from gpdml.data.problem import Problem, create_problems
from gpdml.physics.observables import create_observable
from gpdml.studies.ranking import Trial
from gpdml.studies.runner import StudyRunner
from gpdml.studies.spec import StudySpec
from gpdml.studies.trials import run_trials
from gpdml.support import parallel
from gpdml.support.hashing import create_rng
from gpdml.tracking.study_log import MlflowStudyLogger

SAMPLERS = ("tpe", "random")
TRIAL_COUNT = 64  # for the slower sampler; the faster one gets as many as it runs in the same time
STUDY_COUNT = 6
SEED_COUNT = 4
X_GRID = np.linspace(0.1, 0.8, 13)
MINUS_T_GRID = np.array([0.3, 1.0, 2.0])  # GeV^2
RELATIVE_ERROR = 0.03


def create_bump_problem() -> Problem:
    """Return a problem with noisy points of H / PDF, whose slope in |t| has a bump at x = 0.45."""
    x, minus_t = (grid.ravel() for grid in np.meshgrid(X_GRID, MINUS_T_GRID, indexing="ij"))
    true_values = np.exp(-minus_t * (1 - x) * (1 + 0.6 * np.exp(-(((x - 0.45) / 0.1) ** 2))))
    observables = (create_observable("valence", None, relative=True),) * len(x)
    values = true_values * (1 + RELATIVE_ERROR * create_rng("search").standard_normal(len(x)))
    dataset = DataSet("bump", observables, {"minus_t": minus_t, "x": x}, values, RELATIVE_ERROR * true_values)
    card = load_card("quark").model_copy(update={"folds": 3})
    [problem] = create_problems(card, (dataset,), ["jam21"])
    return problem


def create_specs(problem: Problem, sampler: str) -> dict[str, StudySpec]:
    """Return `STUDY_COUNT` studies of `problem` with `sampler` and different seeds, by name."""
    card = problem.card.model_copy(update={"sampler": sampler})
    problem = replace(problem, card=card)
    return {f"{sampler}-{seed}": StudySpec(problem, seed) for seed in range(STUDY_COUNT)}


def run_studies(specs: Mapping[str, StudySpec], trial_count: int) -> list[Trial]:
    """Run or extend each study to `trial_count` trials, and return the best trial of each."""
    results = StudyRunner(specs, trial_count, MlflowStudyLogger).run()
    return [ranking.sorted_trials[0] for ranking, _ in results]


def compute_reseeded_score(spec: StudySpec, trial: Trial) -> float:
    """Return the mean score of `trial` with other seeds, because selecting a study's best score biases it low."""
    hyperparameters = dict.fromkeys(range(SEED_COUNT), Hyperparameters.model_validate(trial.params))
    results = run_trials(spec.problem, spec.fold_masks, hyperparameters, "again")
    return float(np.mean([result.values["cv_chi2"] for result in results]))


def format_row(sampler: str, trial_count: int, specs: Iterable[StudySpec], best_trials: Sequence[Trial]) -> str:
    """Retrain each study's best trial with other seeds, and return the sampler's Markdown row."""
    best_scores = [trial.score for trial in best_trials]
    tasks = [partial(compute_reseeded_score, spec, trial) for spec, trial in zip(specs, best_trials, strict=True)]
    reseeded_scores = parallel.run_tasks(tasks)
    return f"| {sampler} | {trial_count} | {_format_mean(best_scores)} | {_format_mean(reseeded_scores)} |"


def _format_mean(scores: Sequence[float]) -> str:
    standard_error = np.std(scores, ddof=1) / len(scores) ** 0.5
    return f"{np.mean(scores):.3f} ± {standard_error:.3f}"


def main() -> None:
    """Run the studies of both samplers in a temporary workspace, and print their table."""
    problem = create_bump_problem()
    specs_by_sampler = {sampler: create_specs(problem, sampler) for sampler in SAMPLERS}
    best_trials = {}
    seconds = {}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        run_studies({"warm-up": StudySpec(problem, 0)}, 1)
        for sampler, specs in specs_by_sampler.items():
            start_time = time.perf_counter()
            best_trials[sampler] = run_studies(specs, TRIAL_COUNT)
            seconds[sampler] = time.perf_counter() - start_time
        print("| Sampler | Trials | Best score | With other seeds |\n| --- | ---: | ---: | ---: |")
        for sampler, specs in specs_by_sampler.items():
            trial_count = round(TRIAL_COUNT * max(seconds.values()) / seconds[sampler])
            if trial_count > TRIAL_COUNT:
                best_trials[sampler] = run_studies(specs, trial_count)
            print(format_row(sampler, trial_count, specs.values(), best_trials[sampler]), flush=True)


if __name__ == "__main__":
    main()
