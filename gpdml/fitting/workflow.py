"""Planning, training and saving of fits. Each batch is stored, so a fit can be resumed or split over a job array."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from gpdml.config import code, workspace
from gpdml.config.card import Card
from gpdml.config.limits import DEFAULT_MEMBERS
from gpdml.config.promoted import describe_conflicts, load_promoted, read_promoted
from gpdml.data import selection
from gpdml.data.problem import create_problems
from gpdml.results import caveats, saved
from gpdml.results.assembly import BatchArrays, assemble_fit
from gpdml.results.changes import describe_input_changes
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan
from gpdml.results.summary import compute_loss_curves, summarise_fit
from gpdml.results.tabulation import format_band_csv
from gpdml.support import outputs, parallel
from gpdml.support.errors import FitError, GpdmlError
from gpdml.support.files import format_csv, remove_stale_temporary_directories, replace_atomically
from gpdml.support.hashing import compute_hash
from gpdml.support.versions import get_versions

logger = logging.getLogger(__name__)

METRICS_SUFFIXES = (".json", "-loss.csv", "-form-factor.csv")
FORM_FACTOR_POINT_COUNT = 21  # in the metrics file of the form factor


def plan_fits(
    card: Card,
    pdfs: Sequence[str] = (),
    *,
    members: int = DEFAULT_MEMBERS,
    data: Sequence[str] = (),
    add_data: Sequence[str] = (),
    seed: int = 0,
    device: str = "cpu",
) -> list[FitPlan]:
    """Create one plan for each PDF set, and log a note if its promoted trials are from other inputs or settings.

    Args:
        card: The run card.
        pdfs: The names of the PDF sets. The default is those of the card.
        members: The number of members of each fit.
        data: The data sets that replace those of the card.
        add_data: The data sets to fit in addition.
        seed: The seed of all random draws.
        device: The PyTorch device on which the members are trained.

    Returns:
        The plans, in the order of the PDF sets.
    """
    datasets = selection.select_datasets(card, data, add_data)
    plans = [
        FitPlan(problem, load_promoted(card, problem.pdf.name), members, seed)
        for problem in create_problems(card, datasets, pdfs, device)
    ]
    for description in filter(None, map(_describe_trial_origin, plans)):
        logger.warning(f"Note: {description}.")
    for plan in plans:
        conflicts = describe_conflicts(card, read_promoted(card, plan.problem.pdf.name))
        if conflicts:
            logger.warning(f"Note: the settings of {plan.name} differ from its promoted trials: {conflicts}.")
    return plans


def _describe_trial_origin(plan: FitPlan) -> str | None:
    """Describe the source of the plan's hyperparameters, or return None if it is the one that users expect."""
    problem = plan.problem
    promoted = plan.promoted
    if not problem.recipe.samples_posterior:
        if not promoted.study:
            return None
        trial = next(iter(plan.trials))
        return f"the fit uses the promoted trial {trial} of the study '{promoted.study}', and not the paper's settings"
    if promoted.study is None:
        return f"the hyperparameters for {problem.pdf.name} come from no study of the {problem.card.name} card"
    pdf_change = f"PDF set: {promoted.pdf}" if promoted.pdf != problem.pdf.name else ""
    dataset_changes = selection.describe_dataset_changes(promoted.data, problem.datasets)
    promoted_code = {} if promoted.is_bundled else promoted.code
    current_code = code.select_user_hashes(problem.code_hashes)
    changed_files = [] if promoted_code is None else code.list_changed_files(current_code, promoted_code)
    code_change = f"code: {', '.join(changed_files)}" if changed_files else ""
    changes = "; ".join(filter(None, [pdf_change, dataset_changes, code_change]))
    if not changes:
        return None
    return f"the promoted trials are from '{promoted.study}', a study of other inputs ({changes})"


def assign_output_directories(plans: Sequence[FitPlan], output_directory: Path | None = None) -> dict[Path, FitPlan]:
    """Choose the directory of each plan's fit.

    Args:
        plans: The plans.
        output_directory: The directory for a single plan. The default is each plan's name in the results directory.

    Returns:
        The plans by their directories.

    Raises:
        GpdmlError: If a directory holds anything other than an unmodified fit.
    """
    plans_by_directory = {output_directory or workspace.get_results_directory() / plan.name: plan for plan in plans}
    for directory in plans_by_directory:
        outputs.check_directory_unmodified(directory, saved.FIT_DESCRIPTION)
    return plans_by_directory


def train_batches(
    plans: Mapping[Path, FitPlan],
    jobs: int | None = None,
    part: tuple[int, int] = (1, 1),
    on_started: Callable[[], object] = lambda: None,
) -> dict[Path, BatchArrays]:
    """Load the stored batches of `plans`, and train and store the missing ones, beside each fit's directory.

    Args:
        plans: The plans by their output directories.
        jobs: The number of worker processes. The default is one for each core.
        part: (k, n) selects every n-th batch of each plan, starting from the k-th, which counts from 1.
        on_started: Called in this process while a subprocess trains.

    Returns:
        The arrays of the selected batches, by the paths of their files.
    """
    part_number, part_count = part
    stored_batches = {}
    missing_batches = {}
    for directory, plan in plans.items():
        paths_and_batches = list(zip(_list_batch_paths(directory, plan), plan.batches, strict=True))
        for path, batch in paths_and_batches[part_number - 1 :: part_count]:
            arrays = _read_batch(path)
            if arrays:
                stored_batches[path] = arrays
            else:
                missing_batches[path] = (plan, batch)
    new_batches = parallel.run_in_subprocess(partial(_train_missing_batches, missing_batches, jobs), on_started)
    return stored_batches | new_batches


def _train_missing_batches(batches: Mapping[Path, tuple[FitPlan, slice]], jobs: int | None) -> dict[Path, BatchArrays]:
    from gpdml.fitting import ensemble  # It imports PyTorch, while the parent process is free to import MLflow.

    ensemble.check_plans(dict.fromkeys(plan for plan, _ in batches.values()))
    tasks = [
        partial(_train_and_store_batch, partial(ensemble.train_batch, plan, batch), path)
        for path, (plan, batch) in batches.items()
    ]
    member_count = sum(len(plan.member_inputs[batch]) for plan, batch in batches.values())
    results = parallel.run_tasks(tasks, jobs, total=member_count, unit="member")
    return dict(zip(batches, results, strict=True))


def train_and_save_fits(
    plans: Mapping[Path, FitPlan],
    jobs: int | None = None,
    *,
    force: bool = False,
    on_started: Callable[[], object] = lambda: None,
) -> dict[Path, Fit]:
    """Train the missing batches, save each fit in its directory, and delete its stored batches.

    Args:
        plans: The plans by their output directories.
        jobs: The number of worker processes. The default is one for each core.
        force: Whether to save fits that fail their checks.
        on_started: Called in this process while a subprocess trains.

    Returns:
        The fits by their directories.

    Raises:
        FitError: If any fit fails its checks and `force` is False. No fit is saved in that case.
    """
    batches = train_batches(plans, jobs, on_started=on_started)
    fits = {}
    for directory, plan in plans.items():
        fit = assemble_fit(plan, [batches[path] for path in _list_batch_paths(directory, plan)])
        fit.summary = summarise_fit(fit) | {"inputs_hash": plan.hash}
        fit.summary["caveats"] = fit.caveats
        if caveats.list_fit_errors(fit) and not force:
            raise FitError(f"{fit.label}: {' '.join(fit.warnings)} Nothing was replaced; use --force to save this fit")
        fits[directory] = fit
    for directory, plan in plans.items():
        input_changes = _describe_replaced_inputs(directory, plan)
        saved.save_fit(fits[directory], directory)
        _delete_batches(directory, plan)
        if input_changes:
            logger.warning(f"Note: this replaced the fit in {directory}, which had other inputs ({input_changes}).")
    return fits


def _describe_replaced_inputs(directory: Path, plan: FitPlan) -> str:
    """Describe how the inputs of `plan` differ from those of the fit in `directory`, if there is one."""
    try:
        return describe_input_changes(saved.load_fit(directory), plan)
    except GpdmlError:
        return ""


def _get_metrics_path(fit_name: str, suffix: str) -> Path:
    return workspace.get_results_directory() / "metrics" / f"{fit_name}{suffix}"


def check_metrics_unmodified(plan: FitPlan) -> None:
    """Check that `write_metrics` would overwrite no file that the user has created or edited."""
    for suffix in METRICS_SUFFIXES:
        outputs.check_file_unmodified(_get_metrics_path(plan.name, suffix))


def write_metrics(fit: Fit) -> None:
    """Write small files for `dvc metrics` and `dvc plots`, which git tracks so that any two commits can be compared."""
    summary_path, loss_path, form_factor_path = (_get_metrics_path(fit.name, suffix) for suffix in METRICS_SUFFIXES)
    outputs.write_file(summary_path, json.dumps(fit.summary, indent=2) + "\n")
    if not fit.recipe.samples_posterior:
        return
    losses = {step: metrics["loss"] for step, metrics in compute_loss_curves(fit).items()}
    labels = [fit.label] * len(losses)
    outputs.write_file(loss_path, format_csv({"step": losses, "loss": losses.values(), "inputs": labels}))
    minus_t = np.linspace(0, fit.inputs.minus_t.max(), FORM_FACTOR_POINT_COUNT)
    form_factor_csv = format_band_csv(fit.form_factor(minus_t), fit.label, fit.caveats)
    outputs.write_file(form_factor_path, form_factor_csv)


def _list_batch_paths(output_directory: Path, plan: FitPlan) -> list[Path]:
    """Return the path of each batch. It depends on the plan and the software versions, so no stale batch is reused."""
    output_directory = output_directory.resolve()
    cache_key = compute_hash(plan.hash, workspace.get_code_version(), get_versions())
    batch_directory = output_directory.with_name(f".{output_directory.name}.batches") / cache_key
    return [batch_directory / f"{index}.npz" for index in range(len(plan.batches))]


def _read_batch(path: Path) -> BatchArrays | None:
    """Return the batch at `path`, or None if the file is missing or corrupt."""
    try:
        return saved.read_arrays(path)
    except FileNotFoundError:
        return None
    except saved.CORRUPTION_ERRORS:
        logger.warning(f"Note: the batch {path} is damaged, and is trained again.")
        return None


def _train_and_store_batch(train: Callable[[], BatchArrays], path: Path) -> BatchArrays:
    arrays = train()
    # A concurrent identical command deletes the directory when it finishes. The arrays are still returned.
    with suppress(FileNotFoundError), replace_atomically(path) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, **arrays)
    return arrays


def _delete_batches(output_directory: Path, plan: FitPlan) -> None:
    """Delete the batches of `plan`. Those of other plans remain, as their job arrays may still be running."""
    paths = _list_batch_paths(output_directory, plan)
    for path in paths:
        path.unlink(missing_ok=True)
    batch_directory = paths[0].parent
    remove_stale_temporary_directories(batch_directory)
    with suppress(OSError):
        batch_directory.rmdir()
        batch_directory.parent.rmdir()
