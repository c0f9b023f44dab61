"""The files in studies/best/: the trials that `gpdml promote` selected, and the inputs of their study."""

import math
from pathlib import Path
from typing import Any, cast

from pydantic import Field

from gpdml.config import workspace
from gpdml.config.card import FORMAT, Card, PaperCard
from gpdml.config.loading import load_card
from gpdml.config.objects import is_object_reference
from gpdml.config.search import Hyperparameters
from gpdml.config.section import Section, validate_section
from gpdml.support import outputs
from gpdml.support.errors import CardError
from gpdml.support.yaml_files import format_yaml, read_yaml

PROMOTED_DIRECTORY = Path("studies", "best")
ROUNDING_TOLERANCE = 1e-4  # relative; promoted values have five significant digits


class PromotedTrials(Section):
    """The trials whose hyperparameters a fit uses."""

    format: int = Field(default=FORMAT, ge=FORMAT, le=FORMAT)
    study: str | None = None
    study_run: str | None = None
    is_bundled: bool = Field(default=False, alias="bundled")  # A bundled file's study has no local MLflow run.
    pdf: str | None = None
    data: dict[str, str] = Field(default_factory=dict)  # the hash of each data set
    # The hashes of the user's code in the study. It is None in the files of release 0.3.
    code: dict[str, str] | None = Field(default=None, exclude_if=lambda hashes: hashes is None)
    trials: dict[int, Hyperparameters] = Field(min_length=1)

    def write(self, path: Path, comment: str, *, force: bool = False) -> None:
        """Write the trials as YAML, with a checksum.

        Args:
            path: The output file.
            comment: The first line, which says where the trials come from.
            force: Whether to replace a file that gpdml did not write, or that was edited.
        """
        settings = format_yaml(self.model_dump())
        outputs.write_file(path, f"# {comment}\n{settings}", force=force)


def get_promoted_path(card: Card, pdf: str) -> Path:
    """Return the path of the promoted trials of `card` and the PDF set `pdf`, relative to the workspace.

    The trials of code that was given as Python objects lie in a directory of their own, as the pipeline cannot run it.
    """
    references = filter(is_object_reference, card.code_references)
    object_names = "+".join(sorted(reference.rpartition(":")[2] for reference in references))
    return PROMOTED_DIRECTORY / object_names / _get_file_name(card, pdf)


def _get_file_name(card: Card, pdf: str) -> str:
    return f"{card.recipe.format_fit_name(card.name, pdf)}.yaml"


def load_promoted(card: Card, pdf: str) -> PromotedTrials:
    """Return the trials for a fit of `card` with the PDF set `pdf`: those of `read_promoted`, constrained by `card`."""
    promoted = read_promoted(card, pdf)
    trials = {number: constrain_trial(card, trial) for number, trial in promoted.trials.items()}
    return promoted.model_copy(update={"trials": trials})


def constrain_trial(card: Card, trial: Hyperparameters) -> Hyperparameters:
    """Return `trial` with the values that `card` fixes, and with its unset values filled in.

    A value outside a range or the choices of `search` is kept, because that is the value which a study tested.
    """
    values = card.get_default_values() | trial.model_dump(exclude_unset=True)
    for name, dimension in card.get_fit_constraints().items():
        if name in values and dimension.is_fixed:
            values[name] = dimension.find_nearest(values[name])
    return card.search.complete_point(Hyperparameters.model_validate(values))


def describe_conflicts(card: Card, promoted: PromotedTrials) -> str | None:
    """Return a message that names the values of `promoted` that conflict with `card`, or None if none does."""
    descriptions = []
    for name, dimension in card.get_fit_constraints().items():
        conflicts = []
        for number, trial in promoted.trials.items():
            value = trial.model_dump(exclude_unset=True).get(name)
            if value is not None and not _is_same_value(value, dimension.find_nearest(value)):
                conflicts.append((number, value))
        if not conflicts:
            continue
        if dimension.is_fixed:
            old_values = ", ".join(dict.fromkeys(repr(value) for _, value in conflicts))
            descriptions.append(f"{name} is fixed at {dimension.extremes[0]!r} (promoted: {old_values})")
        else:
            details = ", ".join(f"{value!r} in trial {number}" for number, value in conflicts)
            descriptions.append(f"{name} lies outside search.{name}, and is kept ({details})")
    return "; ".join(descriptions) or None


def _is_same_value(promoted: Any, allowed: Any) -> bool:
    if isinstance(promoted, float) and isinstance(allowed, float):
        return math.isclose(promoted, allowed, rel_tol=ROUNDING_TOLERANCE)
    return promoted == allowed


def read_promoted(card: Card, pdf: str) -> PromotedTrials:
    """Return the trials that were promoted for `card` and the PDF set `pdf`, without the card's constraints.

    If there are none, the tuned recipe falls back to the first of `card.pdfs` that has promoted trials, and then to the
    default hyperparameters. The paper's recipe falls back to `card.hyperparameters`, which it also uses if a config
    changed those or `training.steps`.
    """
    pdf_names = [pdf, *card.pdfs]
    default_point = Hyperparameters()
    if isinstance(card, PaperCard):
        pdf_names = [] if _has_config_overrides(card) else [pdf]
        default_point = card.hyperparameters
    candidates = [get_promoted_path(card, pdf_name) for pdf_name in pdf_names]
    candidates += [PROMOTED_DIRECTORY / _get_file_name(card, pdf_name) for pdf_name in pdf_names]
    for path in map(workspace.find_path, candidates):
        if path.exists():
            return _read_promoted_file(path, card)
    return PromotedTrials(trials={0: default_point})


def _has_config_overrides(card: PaperCard) -> bool:
    """Return whether a config changed `hyperparameters` or `training.steps` of `card`."""
    base_card = cast(PaperCard, load_card(card.name, recipe=card.recipe.name))
    return card.hyperparameters != base_card.hyperparameters or card.training.steps != base_card.training.steps


def _read_promoted_file(path: Path, card: Card) -> PromotedTrials:
    """Read `path`, rejecting trials that may predate format 3, which changed the tuned recipe's lambda."""
    settings = read_yaml(path)
    if "format" in settings or not card.recipe.samples_posterior:
        return validate_section(PromotedTrials, settings, path)
    if "study" not in settings:  # It was written by hand.
        promoted = validate_section(PromotedTrials, settings, path)
        limits = card.search.dimensions["lambda"].extremes
        if all(min(limits) <= trial.lambda_ <= max(limits) for trial in promoted.trials.values()):
            return promoted
    raise CardError(
        f"{path} has no `format` key, and the meaning of lambda changed in gpdml 0.3: run `gpdml upgrade`. "
        f"If you wrote it for this release, add the line 'format: {FORMAT}'"
    )
