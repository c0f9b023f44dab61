"""A fit as a self-contained directory, with no pickle in it. docs/fits.md describes the format."""

import json
import zipfile
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gpdml.config.card import CARD_CLASSES, Card
from gpdml.config.promoted import PromotedTrials
from gpdml.config.workspace import MANIFEST_NAME
from gpdml.data.pdf import read_pdf_table
from gpdml.data.problem import Problem
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan, Members
from gpdml.support import outputs
from gpdml.support.errors import StorageError, summarise_error
from gpdml.support.files import format_csv, read_text

FORMAT_VERSION = 3
FIT_DESCRIPTION = "a fit"
CORRUPTION_ERRORS = (KeyError, TypeError, ValueError, IndexError, EOFError, FileNotFoundError, zipfile.BadZipFile)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return all arrays of the NPZ file `path`, by name. Pickled objects are refused."""
    with path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def save_fit(fit: Fit, directory: Path) -> None:
    """Write `fit`, which must have a plan, to `directory`. If that fails, an earlier fit there stays intact."""
    problem = fit.inputs
    members_csv = _format_members_csv(fit)
    with outputs.write_directory(directory, FIT_DESCRIPTION) as temporary_directory:
        for dataset in problem.datasets:
            write_dataset(dataset, temporary_directory / "data" / f"{dataset.name}.csv")
        problem.pdf.write(temporary_directory / "pdf" / f"{problem.pdf.name}.csv")
        np.savez(temporary_directory / "members.npz", allow_pickle=False, **vars(fit.members))
        np.savez(temporary_directory / "networks.npz", allow_pickle=False, **fit.networks())
        (temporary_directory / "members.csv").write_text(members_csv, encoding="utf-8")
        manifest = _build_manifest(fit, temporary_directory)
        (temporary_directory / MANIFEST_NAME).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _format_members_csv(fit: Fit) -> str:
    columns = {
        "trial": fit.members.trial,
        "seed": fit.members.seed,
        "further_steps": fit.members.further_steps,
        "failure": fit.members.failure,
        "radius_fm": fit.radius().members,
        "chi2_real_data": fit.members_chi2,
    }
    return format_csv(columns | {"inputs": [fit.inputs.label] * len(fit)})


def _build_manifest(fit: Fit, directory: Path) -> dict[str, Any]:
    """Return the manifest of `fit`, whose NPZ files are already in `directory`."""
    assert fit.plan is not None
    promoted = fit.plan.promoted.model_copy(update={"trials": fit.plan.trials})
    return {
        "format_version": FORMAT_VERSION,
        "code_version": fit.code_version,
        "versions": fit.versions,
        "code": fit.code,
        "summary": fit.summary,
        "seed": fit.plan.seed,
        "card": fit.inputs.card.dump_settings(),
        "recipe": promoted.model_dump(exclude={"pdf", "data", "code"}),
        "pdf_hash": fit.inputs.pdf.hash,
        "data_hashes": fit.inputs.dataset_hashes,
        "members_hash": outputs.compute_file_hash(directory / "members.npz"),
        "networks_hash": outputs.compute_file_hash(directory / "networks.npz"),
    }


def load_fit(directory: str | PathLike[str]) -> Fit:
    """Return the fit in `directory`, of any format up to `FORMAT_VERSION`.

    Raises:
        StorageError: If `directory` holds no fit, or one that is damaged, edited or of a newer format.
    """
    directory = Path(directory)
    if not (directory / MANIFEST_NAME).is_file():
        raise StorageError(f"{directory} is not a saved fit; `dvc repro` or `gpdml fit` makes one")
    try:
        manifest = json.loads(read_text(directory / MANIFEST_NAME))
        fit = _read_fit(directory, manifest)
        fit.code_version = manifest["code_version"]
        fit.versions = manifest.get("versions", {})
        fit.directory = directory
        return fit
    except CORRUPTION_ERRORS as error:
        raise StorageError(f"cannot open the fit {directory}: {summarise_error(error)}") from None


def _read_fit(directory: Path, manifest: dict[str, Any]) -> Fit:
    version = manifest["format_version"]
    members_path = directory / "members.npz"
    if version == 1:
        from gpdml.formats import format1  # It needs SciPy's splines, which are slow to import.

        return format1.read_fit(directory, manifest, read_arrays(members_path))
    if version > FORMAT_VERSION:
        raise StorageError(f"format_version {version} needs a newer gpdml")
    if outputs.compute_file_hash(members_path) != manifest["members_hash"]:
        raise StorageError("its members.npz is damaged, or is another fit's")
    if version == 2:
        from gpdml.formats import format2

        return format2.read_fit(manifest, read_arrays(members_path), partial(_read_problem, directory, manifest))
    summary = manifest["summary"]
    members = Members(**read_arrays(members_path))
    card = CARD_CLASSES[summary["recipe"]].model_validate(manifest["card"])
    promoted = PromotedTrials.model_validate(manifest["recipe"])
    plan = FitPlan(_read_problem(directory, manifest, card), promoted, len(members), manifest["seed"])
    networks = partial(_read_networks, directory.absolute(), manifest)
    return Fit.from_members(plan, members, summary=summary, networks=networks, code=manifest["code"])


def _read_networks(directory: Path, manifest: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return the weights in `directory`, if it still holds the fit that was opened with `manifest`."""
    try:
        weights = read_arrays(directory / "networks.npz")
        file_hash = outputs.compute_file_hash(directory / "networks.npz")
        current_manifest = json.loads(read_text(directory / MANIFEST_NAME))
    except CORRUPTION_ERRORS as error:
        raise StorageError(f"cannot read the networks of the fit {directory}: {summarise_error(error)}") from None
    if current_manifest["members_hash"] != manifest["members_hash"]:
        raise StorageError(f"the fit {directory} was replaced after it was opened; load it again")
    if manifest.get("networks_hash", file_hash) != file_hash:  # Release 0.3 stored no hash of this file.
        raise StorageError(f"{directory / 'networks.npz'} is damaged, or is another fit's")
    return weights


def _read_problem(directory: Path, manifest: dict[str, Any], card: Card) -> Problem:
    datasets = tuple(read_dataset(directory / "data" / f"{name}.csv") for name in manifest["data_hashes"])
    pdf = read_pdf_table(directory / "pdf" / f"{manifest['summary']['pdf']}.csv")
    problem = Problem(card, datasets, pdf)
    if problem.dataset_hashes != manifest["data_hashes"] or problem.pdf.hash != manifest["pdf_hash"]:
        raise StorageError("its data or PDF table changed after it was saved")
    return problem
