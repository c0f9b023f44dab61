"""The inputs that identify a study. Trials may share a study only if all of these inputs are equal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.data import selection
from gpdml.data.problem import Problem, create_problems
from gpdml.studies.folds import assign_folds
from gpdml.support.errors import ArgumentError
from gpdml.support.files import check_writable
from gpdml.support.hashing import compute_hash

MAX_NAME_LENGTH = 150
NAME_HASH_LENGTH = 8


@dataclass(frozen=True, eq=False)
class StudySpec:
    """A study's problem and seed.

    Attributes:
        original_problem: The problem as a fit uses it, without noise on its stand-ins.
        seed: The seed of the sampler and of the trials' members.
    """

    original_problem: Problem
    seed: int

    @cached_property
    def problem(self) -> Problem:
        """The problem that the trials fit, in which each stand-in has noise."""
        from gpdml.studies.trials import add_stand_in_noise  # It imports PyTorch, which `promote` does not need.

        return add_stand_in_noise(self.original_problem)

    @cached_property
    def fold_masks(self) -> np.ndarray:
        """The held-out points, as boolean masks of shape (folds, points)."""
        return assign_folds(self.problem.datasets, self.problem.card.folds)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The inputs by section, as the study stores them. A study is resumed only if they are unchanged."""
        problem = self.original_problem
        return {
            "card": problem.card.name,
            "recipe": problem.recipe.name,
            "pdf": {problem.pdf.name: problem.pdf.hash},
            "data": problem.dataset_hashes,
            "code": problem.code_hashes,
            "seed": self.seed,
            **problem.card.dump_settings("name", "format", "pdfs", "data", "hyperparameters"),
        }

    @property
    def settings_hash(self) -> str:
        """The hash of `identity` without the PDF set and the seed."""
        settings = {section: value for section, value in self.identity.items() if section not in ("pdf", "seed")}
        return compute_hash(settings)

    def get_study_name(self, prefix: str | None, is_storage_shared: bool) -> str:
        """Return the study's name. It ends in a hash of `identity`, unless there is a `prefix` or a shared storage.

        Args:
            prefix: The value of `--name`, or None.
            is_storage_shared: Whether the study is in a database that `--storage` specifies.

        Raises:
            ArgumentError: If `prefix` is too long or has an unprintable character.
        """
        if prefix and (len(prefix) > MAX_NAME_LENGTH or not prefix.isprintable()):
            raise ArgumentError(f"--name must be at most {MAX_NAME_LENGTH} printable characters")
        problem = self.original_problem
        stem = problem.recipe.format_fit_name(problem.card.name, problem.pdf.name)
        if prefix:
            return f"{prefix}-{stem}"
        return stem if is_storage_shared else f"{stem}-{compute_hash(self.identity)[:NAME_HASH_LENGTH]}"

    def describe_differences(self, stored_identity: Mapping[str, Any]) -> dict[str, str]:
        """Return a description of each section in which `identity` differs from `stored_identity`, by section."""
        differences = {}
        for section, current in self.identity.items():
            stored = stored_identity.get(section)
            if stored == current:
                continue
            if isinstance(current, dict) and isinstance(stored, dict):
                changed_keys = [key for key in current | stored if current.get(key) != stored.get(key)]
                differences[section] = f"{section} ({', '.join(changed_keys)})"
            else:
                differences[section] = f"{section} (stored {stored}, requested {current})"
        return differences


def create_study_specs(
    card: Card,
    pdfs: Sequence[str] = (),
    *,
    data: Sequence[str] = (),
    add_data: Sequence[str] = (),
    seed: int = 0,
    device: str = "cpu",
) -> list[StudySpec]:
    """Return a spec for each PDF set. A new set is imported last, so that invalid input has no side effect.

    Args:
        card: The run card.
        pdfs: The PDF sets. The default is the card's.
        data: The data sets that replace the card's.
        add_data: The data sets to add to the selection.
        seed: The seed of each study.
        device: The PyTorch device on which the trials are trained.

    Raises:
        GpdmlError: If an input is invalid, there are too few points, or an output directory is not writable.
    """
    datasets = selection.select_datasets(card, data, add_data)
    assign_folds(datasets, card.folds)  # It raises if there are too few points.
    check_writable(workspace.get_store_directory())
    check_writable(workspace.get_results_directory())
    return [StudySpec(problem, seed) for problem in create_problems(card, datasets, pdfs, device)]
